export const peakOf = (samples) => samples.reduce((peak, sample) => Math.max(peak, Math.abs(sample)), 1e-9);

// 16-bit samples, turned down if they would clip.
export function toWav(channels, rate) {
  const count = channels.length, bytes = 2 * count * channels[0].length;
  const scale = 32767 / Math.max(1, ...channels.map(peakOf));
  const samples = Int16Array.from({ length: bytes / 2 }, (_, n) => Math.round(scale * channels[n % count][Math.floor(n / count)]));
  const format = [Uint16Array.of(1, count), Uint32Array.of(rate, 2 * count * rate), Uint16Array.of(2 * count, 16)];
  const parts = ["RIFF", Uint32Array.of(36 + bytes), "WAVEfmt ", Uint32Array.of(16), ...format, "data", Uint32Array.of(bytes)];
  return new Blob([...parts, samples], { type: "audio/wav" });
}
