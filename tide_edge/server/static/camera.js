// Sends this browser's camera and microphone to a stream, whichever view is on show.
import { call, pathOf } from "./api.js";
import { toast } from "./dom.js";
import { isUsable, store, streamWith } from "./store.js";

const PERIOD = 400; // ms between frames
const SIDE = 1280;

const sending = new Map(); // the MediaStream for each stream's id

export const isSending = (id) => sending.has(id);

export async function openCamera(audio) {
  if (!navigator.mediaDevices) throw new Error("A browser gives its camera only to localhost, or over HTTPS.");
  try {
    return await navigator.mediaDevices.getUserMedia({ video: { width: SIDE, facingMode: "environment" }, audio });
  } catch (error) {
    const device = audio ? "camera or microphone" : "camera";
    const causes = { NotAllowedError: `The browser was not allowed to use the ${device}.`, NotFoundError: `No ${device} was found.` };
    throw new Error(causes[error.name] ?? `The ${device} cannot be opened; another program may be using it.`);
  }
}

export function stopSending(id) {
  sending.get(id)?.getTracks().forEach((track) => track.stop());
  sending.delete(id);
}

export async function startSending(id, media) {
  stopSending(id);
  sending.set(id, media);
  const lock = navigator.wakeLock?.request().catch(() => null); // a phone's camera stops with its screen
  let sound;
  try {
    sound = media.getAudioTracks().length ? await sendSound(id, media) : null;
    await sendFrames(id, media);
  } catch (error) {
    toast(`The camera has stopped. ${error.message}`);
  }
  if (sending.get(id) === media) stopSending(id);
  sound?.close();
  (await lock)?.release();
}

/** What comes while the server is away is dropped. */
async function send(id, method, leaf, body) {
  const stream = streamWith(id);
  if (!stream || !sending.has(id) || !(isUsable(stream) || document.hidden)) return;
  await call(method, pathOf(id, leaf), body).catch((error) => error.status === 404 && stopSending(id));
}

async function sendFrames(id, media) {
  const video = Object.assign(document.createElement("video"), { srcObject: media, muted: true, playsInline: true });
  const canvas = document.createElement("canvas");
  await video.play();
  while (media.active && (streamWith(id) || store.link !== "open")) {
    const pause = new Promise((resolve) => setTimeout(resolve, PERIOD));
    const scale = Math.min(1, SIDE / Math.max(video.videoWidth, video.videoHeight));
    [canvas.width, canvas.height] = [video.videoWidth * scale, video.videoHeight * scale];
    canvas.getContext("2d").drawImage(video, 0, 0, canvas.width, canvas.height);
    const jpeg = await new Promise((resolve) => canvas.toBlob(resolve, "image/jpeg", 0.85));
    if (jpeg) await send(id, "PUT", "frame.jpg", jpeg);
    await pause;
  }
}

async function sendSound(id, media) {
  const context = new AudioContext();
  await context.audioWorklet.addModule("/static/microphone.js");
  const node = new AudioWorkletNode(context, "microphone", { numberOfOutputs: 0, channelCount: 1, channelCountMode: "explicit" });
  let last = Promise.resolve(), waiting = 0;
  node.port.onmessage = ({ data }) => {
    if (waiting > 3) return;
    waiting += 1;
    last = last.then(() => send(id, "POST", "sound", data)).then(() => (waiting -= 1));
  };
  context.createMediaStreamSource(media).connect(node);
  return context;
}
