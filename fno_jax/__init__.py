"""Fourier neural operators for denoising, and the Wave-U-Net they are compared with."""
