"""FracFusion (Jin et al., AAAI 2026) as pure Flax modules."""

from fracfusion_jax.align_fusion import EfficientAlignFusion
from fracfusion_jax.config import FracFusionConfig
from fracfusion_jax.decoders import ComplexDecoder, MaskDecoder
from fracfusion_jax.live.blocks import CausalFSCAM, CausalStructureBlock
from fracfusion_jax.live.network import LiveConfig, LiveFracFusion
from fracfusion_jax.network import FracFusion
from fracfusion_jax.paths import DownPath, UpPath
from fracfusion_jax.pearson_fusion import PearsonChannelFusion
from fracfusion_jax.stfrft import FractionalTransform, STFrFT
from fracfusion_jax.structure import FSCAM, StructureAwareBlock
from signal_core.stft import Framing, Spectrum

__all__ = [
    "FSCAM",
    "CausalFSCAM",
    "CausalStructureBlock",
    "ComplexDecoder",
    "DownPath",
    "EfficientAlignFusion",
    "FracFusion",
    "FracFusionConfig",
    "FractionalTransform",
    "Framing",
    "LiveConfig",
    "LiveFracFusion",
    "MaskDecoder",
    "PearsonChannelFusion",
    "STFrFT",
    "Spectrum",
    "StructureAwareBlock",
    "UpPath",
]
