import { DOMAIN } from "./homes.js";

const TIMES = new Set(["start", "end", "planned_start", "planned_end", "time"]);

/** Records come as the events give them, with times as text. The card counts in seconds. */
function withSeconds(value, key) {
  if (typeof value === "string") return TIMES.has(key) ? Date.parse(value) / 1000 : value;
  if (Array.isArray(value)) return value.map((item) => withSeconds(item));
  if (!value || typeof value !== "object") return value;
  return Object.fromEntries(Object.entries(value).map(([k, item]) => [k, withSeconds(item, k)]));
}

const message = ({ deviceId, format }, { type, ...fields }) => ({
  type: `${DOMAIN}/${type}`,
  device_id: deviceId,
  time_zone: format.timeZone,
  language: format.language,
  ...fields,
});

export const askOnce = async (home, question) =>
  withSeconds(await home.hass.callWS(message(home, question)));

/** Keeps the answer to one question current. The last answer stays until the next has come. */
export class Subscription {
  data = null;
  error = null;
  #host;
  #key = null;
  #subscribed;

  constructor(host) {
    this.#host = host;
    host.addController(this);
  }

  /** Call it before each render. A falsy question asks nothing. */
  follow(home, question) {
    const ready = this.#host.isConnected && home?.deviceId && home.hass.connected;
    const asked = ready && question ? { ...message(home, question), subscribe: true } : null;
    // After a restart, the connection is back before the integration is.
    const key = asked && JSON.stringify([asked, home.hass.config.components.includes(DOMAIN)]);
    if (key === this.#key) return;
    this.hostDisconnected();
    this.#key = key;
    if (!asked) return void (this.data = this.error = null);
    const take = (answer) => {
      if (this.#subscribed !== subscribed) return;
      this.error = answer.error ?? null;
      this.data = this.error ? null : withSeconds(answer);
      this.#host.requestUpdate();
    };
    const subscribed = (this.#subscribed = home.hass.connection
      .subscribeMessage(take, asked, { resubscribe: false })
      .catch((error) => take({ error: error.code ?? "connection" })));
    // A subscription dies with its connection, and its number may then go to another.
    const { socket } = home.hass.connection;
    this.#isAlive = () => home.hass.connection.socket === socket && home.hass.connection.connected;
  }

  #isAlive = () => false;

  hostConnected() {
    this.#host.requestUpdate();
  }

  hostDisconnected() {
    if (this.#isAlive()) this.#subscribed?.then((stop) => stop?.()).catch(() => {});
    this.#key = this.#subscribed = null;
  }
}
