import { DOMAIN } from "./homes.js";
import { pageWords } from "./words.js";

/** `show_entropy` follows the home's method, and `visits` has no limit, unless they are set. */
export const DEFAULTS = {
  show_timeline: true,
  show_visits: true,
  show_planned: true,
  show_weeks: true,
  show_quality: true,
};
const MAX_VISITS = 100;

export function assertConfig({ visits = MAX_VISITS }) {
  if (!Number.isInteger(visits) || visits < 1 || visits > MAX_VISITS) {
    throw new Error(`visits must be a whole number from 1 to ${MAX_VISITS}`);
  }
}

/** Home Assistant draws the visual editor from this. */
export const configForm = () => ({
  schema: [
    { name: "device_id", selector: { device: { filter: { integration: DOMAIN } } } },
    { name: "title", selector: { text: {} } },
    { name: "visits", selector: { number: { min: 1, max: MAX_VISITS, mode: "box" } } },
    {
      name: "",
      type: "grid",
      schema: [
        ...Object.keys(DEFAULTS).map((name) => ({
          name,
          default: true,
          selector: { boolean: {} },
        })),
        { name: "show_entropy", selector: { boolean: {} } },
      ],
    },
  ],
  computeLabel: ({ name }) => pageWords[`option_${name}`],
});
