import { DOMAIN } from "./homes.js";

/** Makes a correction. It gives the `response`, or an `error` and a `message` for the user. */
export async function correct({ hass, deviceId, format }, action, data) {
  const fields = { device_id: deviceId, origin: "card", ...data };
  try {
    return await hass.callService(DOMAIN, action, fields, undefined, false, action === "add_visit");
  } catch (failure) {
    const { words } = format;
    const error = failure.translation_key ?? failure.code ?? "connection";
    const message =
      words[`error_${error}`] ?? words[`exceptions.${error}.message`] ?? failure.message;
    return { error, message: message ?? words.error_connection };
  }
}
