// Times, sizes and states, as a person reads them.

const DAY = 86400;

const pad = (number) => String(Math.floor(number)).padStart(2, "0");

export function length(seconds) {
  const [hours, minutes] = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60];
  return `${hours ? `${hours}:${pad(minutes)}` : minutes}:${pad(seconds % 60)}`;
}

/** A live stream's time is the server's time of day. Within a day of a change of the clocks, it names its zone. */
export function timeLabel(time, { clocks = [], zones = [], end }) {
  const place = (at) => clocks.findLastIndex(([from]) => from <= at + 0.001);
  const moment = (at) => {
    const tie = clocks[place(at)];
    return tie && new Date(1000 * (tie[1] + at - tie[0])).toISOString();
  };
  const then = moment(time);
  if (!then) return length(time);
  const isToday = then.slice(0, 10) === moment(Math.max(time, end ?? 0)).slice(0, 10);
  const near = new Set(zones.slice(Math.max(0, place(time - DAY)), place(time + DAY) + 1));
  const zone = near.size > 1 ? ` ${zones[place(time)]}` : "";
  return `${isToday ? "" : `${then.slice(0, 10)} `}${then.slice(11, 19)}${zone}`;
}

export const gapText = ({ t0, t1, cause }, label) => `No ${cause === "not heard" ? "transcript" : "picture"} from ${label(t0)} to ${label(t1)}: ${cause}.`;

export function size(bytes) {
  return bytes >= 1e9 ? `${+(bytes / 1e9).toFixed(1)} GB` : `${+(bytes / 1e6).toFixed(bytes < 1e7 ? 2 : 0)} MB`;
}

export const percent = (share) => `${Math.round(100 * share)}%`;

export const sentence = (text) => text && `${text[0].toUpperCase()}${text.slice(1)}${/[.!?]$/.test(text) ? "" : "."}`;

// Each state's name and colour, and what covers the picture meanwhile.
const STATES = {
  loading: ["Starting", "busy", "Waiting for the model."],
  connecting: ["Connecting", "busy", "Opening the source…"],
  live: ["Live", "good"],
  lost: ["Camera lost", "warn", "The camera does not answer."],
  stalled: ["Stalled", "warn", "The camera sends no new picture."],
  "not recording": ["Not recording", "bad"],
  waiting: ["Paused", "warn", "No browser is sending its camera."],
  watching: ["Watching", "busy"],
  ended: ["Watched", ""],
  failed: ["Failed", "bad", "The stream has failed."],
};

export function showState(pill, { state }) {
  pill.className = `pill ${STATES[state][1]}`;
  if (pill.textContent !== STATES[state][0]) pill.textContent = STATES[state][0];
}

export function coverOf(stream) {
  const cover = sentence(stream.message) || STATES[stream.state][2];
  if (cover) return stream.state === "lost" ? `${cover} Trying again, with the memory kept.` : cover;
  if (stream.has_picture) return "";
  return stream.time > 0 ? "This stream has only sound." : "Waiting for the first picture…";
}

export function factsOf({ state, time, duration, lag, dropped, outage }) {
  if (outage) return `No picture for ${length(outage.t1 - outage.t0)}`;
  if (state === "live") return `Lag ${lag.toFixed(1)} s · ${dropped} ${dropped === 1 ? "frame" : "frames"} dropped`;
  if (state === "watching" && duration) return `${length(Math.min(time, duration))} of ${length(duration)}`;
  return time > 0 ? `${length(Math.max(time, (state === "ended" && duration) || 0))} watched` : "";
}
