// An audio worklet that sends the microphone's samples to the page, a hop at a time.
registerProcessor("hops", class extends AudioWorkletProcessor {
  constructor({ processorOptions }) {
    super();
    this.hop = new Float32Array(processorOptions.hop);
    this.filled = 0;
  }

  process([[samples = []]]) {
    for (const sample of samples) {
      this.hop[this.filled++] = sample;
      this.filled %= this.hop.length;
      if (!this.filled) this.port.postMessage(this.hop);
    }
    return true;
  }
});
