"""Altair charts with offline export and offline notebook display."""

from pathlib import Path
from typing import Any

import altair as alt

from ptrgen.viz.charts.export import FORMATS, ExportableFigure


class _OfflineAltairMixin(ExportableFigure):
    def _to_svg_or_spec(self) -> dict[str, Any]:
        return alt.TopLevelMixin.to_dict(self)  # type: ignore[arg-type]

    def save(self, fp: Any, *arguments: Any, **options: Any) -> None:  # type: ignore[override]
        """Save as SVG, PDF or PNG. Other formats, or any extra argument, use Altair's `save`."""
        is_path_only = isinstance(fp, str | Path) and not arguments and not options
        if is_path_only and Path(fp).suffix[1:].lower() in FORMATS:
            return ExportableFigure.save(self, fp)
        return alt.TopLevelMixin.save(self, fp, *arguments, **options)  # type: ignore[arg-type]


class LayerFigure(_OfflineAltairMixin, alt.LayerChart):
    pass


class VConcatFigure(_OfflineAltairMixin, alt.VConcatChart):
    pass
