import { note, section, when } from "./parts.js";
import { html } from "./vendor/lit.js";

const SENSOR = "entity.sensor.sensor_quality";

/** How good the sensors are for the job, and the one change that would help most. */
export function quality({ quality: assessment, no_quality_reason: reason }, format) {
  const { words } = format;
  if (!assessment) {
    return section("quality", words[`${SENSOR}.name`], null, note(words[`no_quality_${reason}`]));
  }
  const { grade, roc_auc_percent: percent, advice } = assessment;
  return section(
    "quality",
    words[`${SENSOR}.name`],
    null,
    html`<p>${words[`quality_${grade}`]}</p>
      ${when(advice, () => html`<p>${words[`${SENSOR}.state_attributes.advice.state.${advice}`]}</p>`)}
      ${note(format.say("separation", { percent }))}`,
  );
}
