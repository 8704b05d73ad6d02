"""Fourier neural operators for denoising, and the Wave-U-Net they are compared with."""

from fno_jax.fno import FNO, FNOConfig, FourierLayer
from fno_jax.spectral_convolution import SpectralConvolution
from fno_jax.wave_u_net import WaveUNet, WaveUNetConfig
from fno_jax.windowed import WindowedFNO, WindowedFNOConfig

__all__ = [
    "FNO",
    "FNOConfig",
    "FourierLayer",
    "SpectralConvolution",
    "WaveUNet",
    "WaveUNetConfig",
    "WindowedFNO",
    "WindowedFNOConfig",
]
