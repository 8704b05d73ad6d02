// The streaming graph, a hop at a time. All signal processing is inside it.
import * as ort from "./ort.wasm.min.mjs";

export const RATE = 48000;

ort.env.wasm.numThreads = 1;
const session = await ort.InferenceSession.create("live.onnx");
const [hop, stateSize] = session.inputMetadata.map((input) => input.shape[1]);
export const HOP = hop;

// One channel's stream. Each call returns the hop before the one that it is given.
export function stream() {
  let state = new ort.Tensor(new Float32Array(stateSize), [1, stateSize]);
  return async (samples) => {
    const result = await session.run({ noisy: new ort.Tensor(samples, [1, HOP]), state });
    state = result.next_state;
    return result.enhanced.data;
  };
}

export async function cleanChannel(samples, progress) {
  const push = stream();
  const audio = new Float32Array((Math.ceil(samples.length / HOP) + 1) * HOP);
  audio.set(samples);
  for (let start = 0; start < audio.length; start += HOP) {
    audio.set(await push(audio.slice(start, start + HOP)), start);
    if (start % (100 * HOP) === 0) await progress(start / audio.length);
  }
  return audio.subarray(HOP, HOP + samples.length);
}
