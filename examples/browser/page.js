import { HOP, RATE, cleanChannel, stream } from "./cleaner.js";
import { drawNext, drawWhole } from "./picture.js";
import { peakOf, toWav } from "./wav.js";

const LONGEST_MINUTES = 20; // Both versions are held in memory.
const SIDES = ["before", "after"];
const element = (id) => document.getElementById(id);
const canvasOf = (side) => element(side).querySelector("canvas");
const say = (text) => (element("status").textContent = text);

const context = new AudioContext({ sampleRate: RATE });
const gains = { before: new GainNode(context, { gain: 0 }), after: new GainNode(context) };
for (const side of SIDES) gains[side].connect(context.destination);
let clip, playing, stopMicrophone;

function bufferOf(channels) {
  const buffer = context.createBuffer(channels.length, channels[0].length, RATE);
  channels.forEach((samples, index) => buffer.copyToChannel(samples, index));
  return buffer;
}

// Both versions always play, so that flipping between them loses no place.
function sound(buffers, when, offset) {
  return SIDES.map((side) => {
    const source = new AudioBufferSourceNode(context, { buffer: buffers[side], loop: offset !== undefined });
    source.connect(gains[side]);
    source.start(when, offset);
    return source;
  });
}

function stop() {
  playing?.sources.forEach((source) => source.stop());
  playing = undefined;
  element("play").textContent = "Play";
  element("playhead").hidden = true;
}

function play(share = 0) {
  stop();
  context.resume();
  const when = context.currentTime + 0.03, offset = share * clip.buffers.after.duration;
  playing = { sources: sound(clip.buffers, when, offset), began: when - offset };
  element("play").textContent = "Stop";
  element("playhead").hidden = false;
}

function movePlayhead() {
  if (playing) element("playhead").style.left = `${(context.currentTime - playing.began) / clip.buffers.after.duration % 1 * 100}%`;
  requestAnimationFrame(movePlayhead);
}

function show(name, before, after) {
  clip = { name, after, buffers: { before: bufferOf(before), after: bufferOf(after) } };
  const peak = peakOf(before[0]);
  drawWhole(canvasOf("before"), before[0], peak);
  drawWhole(canvasOf("after"), after[0], peak);
  element("play").disabled = element("save").disabled = false;
  say(`${name} is clean`);
}

async function open(file) {
  if (!file || element("sources").disabled) return;
  await stopMicrophone?.();
  stop();
  element("sources").disabled = true;
  try {
    const audio = await context.decodeAudioData(await file.arrayBuffer());
    if (audio.duration > 60 * LONGEST_MINUTES) throw new Error(`this page takes up to ${LONGEST_MINUTES} minutes`);
    const before = Array.from({ length: audio.numberOfChannels }, (_, index) => audio.getChannelData(index).map((x) => (isFinite(x) ? x : 0)));
    const after = [];
    for (const samples of before) {
      after.push(await cleanChannel(samples, (share) => {
        say(`Cleaning… ${Math.round(100 * (after.length + share) / before.length)}%`);
        return new Promise((resolve) => setTimeout(resolve));
      }));
    }
    show(file.name, before, after);
    play();
  } catch (error) {
    say(`Cannot clean ${file.name}: ${error.message}`);
  }
  element("sources").disabled = false;
}

async function listen() {
  stop();
  context.resume();
  const audio = { channelCount: 1, noiseSuppression: false, echoCancellation: false, autoGainControl: false };
  const microphone = await navigator.mediaDevices.getUserMedia({ audio });
  const hops = new AudioWorkletNode(context, "hops", { numberOfOutputs: 0, processorOptions: { hop: HOP } });
  const source = context.createMediaStreamSource(microphone);
  source.connect(hops);
  const push = stream(), heard = { before: [], after: [] };
  let work = Promise.resolve(), previous, due = 0;

  async function take(samples) {
    const pair = { before: previous, after: await push(samples) };
    previous = samples;
    if (!pair.before) return;
    for (const side of SIDES) {
      heard[side].push(pair[side]);
      drawNext(canvasOf(side), pair[side]);
    }
    due = Math.max(due + HOP / RATE, context.currentTime + 0.02);
    if (element("monitor").checked && due < context.currentTime + 0.2) {
      sound({ before: bufferOf([pair.before]), after: bufferOf([pair.after]) }, due);
    } else due = 0;
    if (heard.after.length * HOP > 60 * LONGEST_MINUTES * RATE) stopMicrophone?.();
  }

  hops.port.onmessage = ({ data }) => (work = work.then(() => take(data)));
  stopMicrophone = async () => {
    stopMicrophone = hops.port.onmessage = undefined;
    source.disconnect();
    microphone.getTracks().forEach((track) => track.stop());
    await work;
    element("microphone").textContent = "Use the microphone";
    element("monitoring").hidden = true;
    const joined = (parts) => Float32Array.from({ length: parts.length * HOP }, (_, n) => parts[Math.floor(n / HOP)][n % HOP]);
    if (heard.after.length) show("Your recording", [joined(heard.before)], [joined(heard.after)]);
  };
  for (const side of SIDES) canvasOf(side).getContext("2d").reset();
  element("microphone").textContent = "Stop the microphone";
  element("monitoring").hidden = false;
  element("play").disabled = element("save").disabled = true;
  say("Listening…");
}

function save() {
  const href = URL.createObjectURL(toWav(clip.after, RATE));
  Object.assign(document.createElement("a"), { href, download: `${clip.name.replace(/\.\w+$/, "")}.clean.wav` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

element("file").onchange = ({ target }) => open(target.files[0]).then(() => (target.value = ""));
element("example").onclick = async () => open(new File([await (await fetch("noisy.wav")).blob()], "The example"));
element("microphone").onclick = () => (stopMicrophone ?? listen)().catch((error) => say(`No microphone: ${error.message}`));
element("play").onclick = () => (playing ? stop() : play());
element("save").onclick = save;
element("pictures").onclick = ({ clientX, currentTarget }) => {
  const box = currentTarget.getBoundingClientRect();
  if (!element("play").disabled) play((clientX - box.left) / box.width);
};
element("controls").onchange = ({ target }) => {
  for (const side of SIDES) {
    gains[side].gain.setTargetAtTime(Number(side === target.value), context.currentTime, 0.005);
    element(side).classList.toggle("heard", side === target.value);
  }
};
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  event.preventDefault();
  open(event.dataTransfer.files[0]);
};

await context.audioWorklet.addModule("hops.js");
movePlayhead();
element("sources").disabled = false;
say("Ready");
