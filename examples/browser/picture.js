// Spectrograms for the eye: up to 12 kHz, with more room for the low notes.
const FRAME = 1024, BINS = 256, RANGE_DB = 70;
const COLOURS = [[16, 13, 28], [70, 24, 110], [180, 54, 122], [250, 135, 97], [252, 250, 190]];

function transform(real, imag) {
  const half = real.length / 2;
  if (half < 1) return [real, imag];
  const [even, odd] = [0, 1].map((side) => transform(...[real, imag].map((part) => part.filter((_, n) => n % 2 === side))));
  for (let k = 0; k < half; k++) {
    const cos = Math.cos(Math.PI * k / half), sin = Math.sin(Math.PI * k / half);
    const re = cos * odd[0][k] + sin * odd[1][k], im = cos * odd[1][k] - sin * odd[0][k];
    [real[k], imag[k], real[k + half], imag[k + half]] = [even[0][k] + re, even[1][k] + im, even[0][k] - re, even[1][k] - im];
  }
  return [real, imag];
}

function drawColumn(canvas, x, samples, peak) {
  const windowed = Array.from({ length: FRAME }, (_, n) => (samples[n] ?? 0) * Math.sin(Math.PI * n / FRAME) ** 2);
  const [real, imag] = transform(windowed, windowed.map(() => 0));
  const column = new ImageData(1, canvas.height);
  for (let y = 0; y < canvas.height; y++) {
    const bin = Math.round(BINS * (1 - y / canvas.height) ** 1.6);
    const decibels = 20 * Math.log10(Math.hypot(real[bin], imag[bin]) / (peak * FRAME / 10));
    const place = Math.min(Math.max(1 + decibels / RANGE_DB, 0), 0.999) * (COLOURS.length - 1);
    const [low, high] = COLOURS.slice(Math.floor(place));
    column.data.set([...low.map((value, part) => value + (high[part] - value) * (place % 1)), 255], 4 * y);
  }
  canvas.getContext("2d").putImageData(column, x, 0);
}

export function drawWhole(canvas, samples, peak) {
  for (let x = 0; x < canvas.width; x++) {
    drawColumn(canvas, x, samples.subarray(Math.floor(x / canvas.width * samples.length)), peak);
  }
}

export function drawNext(canvas, samples) {
  canvas.getContext("2d").drawImage(canvas, -1, 0);
  drawColumn(canvas, canvas.width - 1, samples, 0.3);
}
