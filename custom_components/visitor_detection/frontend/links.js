// A notification opens a dashboard with one of these in its query.
import { DOMAIN } from "./homes.js";

const KINDS = ["call", "visit", "view"];

/** What the page's address asks for, as [kind, value], or nothing. */
export function readLink() {
  const query = new URLSearchParams(location.search);
  return KINDS.map((kind) => [kind, query.get(`${DOMAIN}_${kind}`)]).find(([, value]) => value);
}

/** Takes it out of the address, so that neither another card nor a reload follows it again. */
export function clearLink() {
  const url = new URL(location.href);
  for (const kind of KINDS) url.searchParams.delete(`${DOMAIN}_${kind}`);
  history.replaceState(history.state, "", url);
}
