// Requests to the server. A failure is thrown as an Error whose message is for the user.

const UNREACHABLE = "The server cannot be reached.";

export const signIn = async (token) => localStorage.setItem("key", (await call("POST", "/api/sign-in", { token })).key);

/** The server wants the key beside the cookie, as that also goes to the host's other ports. */
export function keyed(path) {
  const key = navigator.cookieEnabled && localStorage.getItem("key");
  return key ? `${path}${path.includes("?") ? "&" : "?"}key=${key}` : path;
}

export function pathOf(id, leaf = "", query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null);
  return `/api/streams/${id}${leaf && "/"}${leaf}${given.length ? "?" : ""}${new URLSearchParams(given)}`;
}

function refusal(status, text) {
  let message = `The server answered with status ${status}`;
  try {
    message = JSON.parse(text).error.message;
  } catch {
    // It came from a proxy.
  }
  return Object.assign(new Error(`${message[0].toUpperCase()}${message.slice(1)}.`), { status });
}

export async function request(method, path, body, signal) {
  const isJson = body?.constructor === Object;
  const headers = isJson ? { "Content-Type": "application/json" } : {};
  let response;
  try {
    response = await fetch(keyed(path), { method, headers, signal, body: isJson ? JSON.stringify(body) : body });
  } catch (error) {
    throw error.name === "AbortError" ? error : new Error(UNREACHABLE);
  }
  if (!response.ok) throw refusal(response.status, await response.text());
  return response;
}

export async function call(...args) {
  const text = await (await request(...args)).text();
  return text ? JSON.parse(text) : null;
}

/** Yields the records of a reply that comes as server-sent events. */
export async function* recordsOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk; !(chunk = await reader.read()).done; ) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    for (const text of lines.filter((line) => line.startsWith("data: ")).map((line) => line.slice(6))) {
      const record = JSON.parse(text);
      if (record.error) throw refusal(500, text);
      yield record;
    }
  }
}

/** `fetch` does not tell how much has been sent. */
export function upload(file, query, onProgress, signal) {
  return new Promise((resolve, reject) => {
    const sending = new XMLHttpRequest();
    sending.open("POST", keyed(`/api/uploads?${new URLSearchParams(query)}`));
    sending.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    sending.onerror = () => reject(new Error(UNREACHABLE));
    sending.onabort = () => reject(signal.reason);
    sending.onload = () =>
      sending.status < 300
        ? resolve(JSON.parse(sending.response))
        : reject(refusal(sending.status, sending.response));
    signal.onabort = () => sending.abort();
    sending.send(file);
  });
}

export async function download(path) {
  const response = await request("GET", path);
  const link = document.createElement("a");
  link.download = decodeURIComponent(response.headers.get("Content-Disposition").split("''")[1]);
  link.href = URL.createObjectURL(await response.blob());
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
