import { HOUR } from "./format.js";

const REASON = "entity.sensor.status.state_attributes.reason.state";

/** The state now, as an icon, a tone and one sentence. */
export function describe(overview, format) {
  const { status, present, occupancy, latest, now } = overview;
  const { words } = format;
  if (status === "paused") return ["pause", "quiet", words.paused];
  if (present && latest) {
    const time = format.moment(latest.start, now);
    const several = latest.visitors_at_least > 1 ? "several_here" : "visitor_here";
    const key = latest.source === "added" ? "reported_here" : several;
    return ["account-multiple", "company", format.say(key, { time })];
  }
  if (overview.advice === "starting") return ["dots-horizontal", "quiet", words.advice_starting];
  if (status === "learning") return ["school-outline", "info", stillToLearn(overview, format)];
  if (status === "ignoring") return ["robot-vacuum", "quiet", words.ignoring];
  if (status === "crowded") return ["account-group", "warning", words.crowded];
  if (present === null) return ["help", "warning", words.silent];
  if (occupancy === "empty" && overview.out_since) {
    const time = format.moment(overview.out_since, now);
    return ["home-export-outline", "calm", format.say("out_since", { time })];
  }
  if (latest?.provisional) {
    return ["account", "calm", format.say("may_have_left", { time: format.moment(latest.end, now) })];
  }
  const [icon, key] = occupancy === "empty" ? ["home-outline", "empty"] : ["account", "alone"];
  if (!latest?.end) return [icon, "calm", words[key]];
  return [icon, "calm", format.say(`${key}_since`, { ago: format.ago(now - latest.end) })];
}

function stillToLearn({ learning_hours_left: hours }, format) {
  if (!hours) return format.words.learning;
  return format.say("learning_for", { time: format.about(hours * HOUR) });
}

/** Why visits may go unnoticed, and what to do about it. */
export function advise({ advice, sensors_down: down }, { hass, format }) {
  const names = down.map((id) => hass.states[id]?.attributes.friendly_name ?? id);
  return [
    advice !== "starting" && advice && (format.words[`${REASON}.${advice}`] ?? format.words[`advice_${advice}`]),
    names.length && format.say("sensors_down", { sensors: format.list(names) }),
  ].filter(Boolean);
}
