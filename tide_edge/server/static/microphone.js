// An audio worklet, which hands on half a second at a time, as 16-bit samples at 16 kHz.
// Not every browser will resample a microphone, so each sample is the mean of those that it covers.

const RATE = 16_000;

class Microphone extends AudioWorkletProcessor {
  samples = new Int16Array(RATE / 2);
  filled = 0;
  sum = 0;
  count = 0;
  phase = 0;

  process([[input = []]]) {
    for (const value of input) {
      this.sum += value;
      this.count += 1;
      this.phase += RATE;
      if (this.phase < sampleRate) continue;
      const mean = Math.max(-1, Math.min(1, this.sum / this.count));
      this.sum = this.count = 0;
      for (; this.phase >= sampleRate; this.phase -= sampleRate) this.add(mean);
    }
    return true;
  }

  add(value) {
    this.samples[this.filled++] = 32767 * value;
    if (this.filled < this.samples.length) return;
    this.port.postMessage(this.samples.buffer);
    this.filled = 0;
  }
}

registerProcessor("microphone", Microphone);
