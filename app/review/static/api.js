// Talking to the server, and doing what the person asks in the order in which they asked.

import { byId, toast } from "./dom.js";

export const address = (path, query = {}) => `api/${path}?${new URLSearchParams(query)}`;

async function request(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Error("toonfit review has stopped. Start it again, and open its new address.");
  });
  const answer = await response.json().catch(() => ({ error: response.status === 413 ? "That is over 4 MB." : `The server answered ${response.status}.` }));
  if (!response.ok) throw Object.assign(new Error(answer.error), { status: response.status });
  return answer;
}

export const get = (path, query) => request(address(path, query));

export const post = (path, body = {}) =>
  request(address(path), { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });

export const put = (path, query, file) => request(address(path, query), { method: "PUT", body: file });

export async function save(path, body) {
  const sign = byId("saving");
  sign.textContent = "Saving…";
  try {
    const answer = await post(path, body);
    sign.textContent = "Saved";
    document.dispatchEvent(new CustomEvent("saved", { detail: path }));
    return answer;
  } catch (error) {
    sign.textContent = "Not saved";
    throw error;
  }
}

let turn = Promise.resolve();
let waiting = 0;

export const isBusy = () => waiting > 0;

/** Do something at once, and tell why if it is refused. */
export function atOnce(task) {
  try {
    task();
  } catch (error) {
    toast(error.message, true);
  }
}

export function inTurn(task) {
  document.body.ariaBusy = String(++waiting > 0);
  turn = turn
    .then(task)
    .catch((error) => toast(error.message, true))
    .finally(() => (document.body.ariaBusy = String(--waiting > 0)));
  return turn;
}
