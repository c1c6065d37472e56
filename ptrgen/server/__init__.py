"""Server logic without Streamlit: model registry, storage, jobs, view state and routing."""
