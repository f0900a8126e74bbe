"""dbt's adapter for Tarn."""

from pathlib import Path

from dbt.adapters.base import AdapterPlugin

from .adapter import TarnAdapter
from .connections import TarnCredentials

Plugin = AdapterPlugin(
    adapter=TarnAdapter,  # type: ignore[arg-type]  # Its base class does not fit dbt's protocol.
    credentials=TarnCredentials,
    include_path=str(Path(__file__).parents[2] / "include/tarn"),
)
