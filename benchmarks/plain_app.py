"""The baseline: a plain Streamlit app whose slider redraws one Altair heatmap."""

import altair as alt
import numpy as np
import pandas as pd
import streamlit as st

step = st.slider("Step", 0, 99)
weights = np.random.default_rng(step).dirichlet(np.ones(20), 10)
cells = pd.DataFrame(
    [(t, i, weight, step) for (t, i), weight in np.ndenumerate(weights)],
    columns=["row", "column", "weight", "shown"],
)
heatmap = (
    alt.Chart(cells).mark_rect().encode(x="column:O", y="row:O", color="weight:Q", tooltip="shown")
)
st.altair_chart(heatmap)
