"""The sources that have op timings. Converting them needs no torch."""

from collections.abc import Callable
from pathlib import Path

from . import (
    aiconfigurator,
    cudnn_frontend,
    deepbench,
    deeplink,
    neusight,
    sap_attention,
    tinynas,
    triosim,
    vidur,
)
from .table import Tables

Converters = dict[str, Callable[[Path], Tables]]

FITTED: Converters = {
    "aiconfigurator": aiconfigurator.training,
    "cudnn-frontend": cudnn_frontend.training,
    "deepbench": deepbench.training,
    "deeplink": deeplink.training,
    "neusight": neusight.training,
    "sap-attention": sap_attention.training,
    "tinynas": tinynas.training,
    "triosim": triosim.training,
}

# Tables that were made by other means than git, so that a folder of sources may lack them.
TRANSCRIBED: Converters = {"vidur": vidur.products}

CONVERTERS: Converters = FITTED | TRANSCRIBED
