import { css } from "./vendor/lit.js";

export const COMMON = css`
:host {
  display: block;
  --visit: var(--primary-color);
  --care: var(--purple-color);
  --activity: color-mix(in srgb, var(--state-icon-color) 85%, var(--primary-text-color));
  --faint: color-mix(in srgb, var(--primary-text-color) 6%, transparent);
  --muted: color-mix(in srgb, var(--primary-text-color) 22%, transparent);
  --surface: var(--ha-card-background, var(--card-background-color));
}
h2, h3, p, ul, dl, dd { margin: 0; padding: 0; font: inherit; list-style: none; }
h2, h3, b { font-weight: var(--ha-font-weight-medium); }
h2 { font-size: var(--ha-font-size-l); }
ha-icon { display: flex; flex: none; }
.secondary, .note, .legend, .name, .axis, .week {
  color: var(--secondary-text-color);
  font-size: var(--ha-font-size-s);
}
.note { font-size: var(--ha-font-size-m); }

.company { --tone: var(--visit); }
.calm { --tone: var(--state-icon-color); }
.quiet, .no_data, .cancelled, .pending { --tone: var(--state-inactive-color); }
.info { --tone: var(--info-color); }
.warning, .late, .short { --tone: var(--warning-color); }
.seen { --tone: var(--success-color); }
.not_seen { --tone: var(--error-color); }
.unsure { --tone: color-mix(in srgb, var(--brown-color) 75%, var(--primary-text-color)); }
.symbol { flex: none; color: var(--tone); }

button, a {
  box-sizing: border-box; border: 0; border-radius: var(--ha-border-radius-pill); background: none;
  color: inherit; font: inherit; text-decoration: none; cursor: pointer;
}
@media (hover: hover) {
  :is(button, a):hover { box-shadow: inset 0 0 0 100px color-mix(in srgb, currentColor 8%, transparent); }
}
:is(button, a):focus-visible { outline: 2px solid var(--primary-color); outline-offset: -2px; }
button[aria-disabled="true"] { color: var(--disabled-text-color); box-shadow: none; cursor: default; }
.round { flex: none; width: 40px; height: 40px; padding: 8px; color: var(--secondary-text-color); }
.text, .filled, .outlined {
  display: inline-flex; align-items: center; min-height: 40px; padding: 0 12px; overflow-wrap: normal;
  color: var(--ha-color-on-primary-normal); font-weight: var(--ha-font-weight-medium);
}
.outlined { padding: 0 16px; border: 1px solid var(--muted); }
.filled { padding: 0 16px; }
.filled, [aria-pressed="true"]:is(.outlined, .chip) {
  border-color: transparent;
  background: var(--ha-color-fill-primary-loud-resting); color: var(--ha-color-on-primary-loud);
}
.chips { display: flex; flex-wrap: wrap; align-items: center; gap: 6px; }
.chip {
  display: flex; align-items: center; gap: 2px; min-height: 34px; padding: 0 12px;
  border: 1px solid var(--muted); background: var(--surface); --mdc-icon-size: 18px;
}

.row {
  display: flex; align-items: center; gap: 12px; width: 100%; min-height: 48px; padding: 4px 0;
  border-radius: 8px; text-align: start;
}
.about { display: grid; flex: 1; min-width: 0; line-height: var(--ha-line-height-condensed); gap: 2px; }
.beneath { margin-inline-start: 24px; }
`;

export const FORMS = css`
:host, form { display: grid; grid-template-columns: 100%; gap: 10px; }
label { display: grid; gap: 2px; color: var(--secondary-text-color); font-size: var(--ha-font-size-s); }
label.tick { display: flex; align-items: center; gap: 8px; color: inherit; font: inherit; }
/* Below 16px, an iPhone zooms in on the field. */
input:not([type="checkbox"]), textarea {
  box-sizing: border-box; width: 100%; min-width: 0; height: 44px; padding: 0 10px;
  border: 1px solid var(--muted); border-radius: 8px;
  background: none; color: var(--primary-text-color); font: inherit; font-size: 16px;
}
textarea { height: auto; padding: 10px; resize: vertical; }
.answers { display: flex; flex-wrap: wrap; gap: 8px; }
[role="alert"] {
  padding: 8px 12px; border-radius: 8px;
  background: color-mix(in srgb, var(--error-color) 18%, transparent);
}
`;

export const SHEET = css`
:host { display: contents; }
[aria-busy="true"] { opacity: 0.6; transition: opacity 0s 0.3s; }
dialog {
  width: 460px; max-height: 88dvh; padding: 0; border: 0; border-radius: 20px;
  background: var(--card-background-color); color: var(--primary-text-color);
  overflow-wrap: anywhere; overscroll-behavior: contain;
}
dialog::backdrop { background: rgb(0 0 0 / 45%); }
@media (max-width: 500px) {
  dialog { width: 100%; max-width: none; margin-bottom: 0; border-radius: 20px 20px 0 0; }
}
.sheet {
  display: grid; grid-template-columns: 100%; gap: 10px;
  padding: 12px 16px calc(16px + var(--safe-area-inset-bottom, 0px));
}
header {
  display: flex; align-items: center; justify-content: space-between;
  position: sticky; top: 0; z-index: 1; margin: -12px -16px -4px; padding: 12px 16px 4px;
  background: var(--card-background-color);
}
h3 { padding-top: 10px; border-top: 1px solid var(--divider-color); }
.verdict { display: flex; align-items: center; gap: 8px; font-weight: var(--ha-font-weight-medium); }
dl { display: grid; grid-template-columns: fit-content(40%) 1fr; gap: 4px 16px; }
dt { color: var(--secondary-text-color); overflow-wrap: normal; }
dd:not(:has(*)) { white-space: pre-line; }
.reasons { margin-inline-start: 16px; list-style: disc; }
:is(dl, ul):not(:has(*)) { display: none; }
.rows + .beneath { margin-top: -14px; }
.changes li { display: flex; align-items: center; min-height: 48px; }
`;

export const CARD_STYLES = css`
ha-card { height: 100%; box-sizing: border-box; padding: 16px; overflow-wrap: anywhere; }
.now { display: flex; align-items: center; gap: 12px; }
.now p { line-height: var(--ha-line-height-condensed); }
.badge {
  flex: none; padding: 8px; width: 24px; height: 24px; border-radius: 50%;
  color: var(--tone); background: color-mix(in srgb, var(--tone) 20%, transparent);
}
.advice .note { margin: 4px 0 0; margin-inline-start: 52px; }
.tell { margin-bottom: -8px; margin-inline-start: 40px; }

.body { columns: 2 380px; column-gap: 32px; }
.learning .chips { margin: 8px 0; }
.answered { display: flex; align-items: center; margin-inline-end: -8px; }
.quality p { margin: 0 0 4px; }
section { padding-top: 12px; break-inside: avoid; }
.heading {
  display: flex; align-items: center; min-height: 48px; border-top: 1px solid var(--divider-color);
}
.heading h3 { flex: 1; }
.heading > button:last-child { margin-inline-end: -8px; }
.period:dir(rtl) .round { transform: scaleX(-1); }
.tabs { margin-bottom: 12px; }

.lanes {
  display: grid; grid-template-columns: fit-content(28%) 1fr; gap: 4px 8px; align-items: center;
}
.name { overflow: hidden; text-overflow: ellipsis; white-space: nowrap; line-height: 16px; }
.lane { position: relative; height: 18px; border-radius: 4px; overflow: hidden; background: var(--faint); cursor: pointer; }
.lane.tall { height: 28px; }
.lane.chart { height: 48px; margin-top: 4px; }
.lane > * { position: absolute; bottom: 0; height: 100%; box-sizing: border-box; }
.lane > svg { left: 0; width: 100%; pointer-events: none; }
.lane .visit, .lane .plan { min-width: 3px; border-radius: 2px; }
.visit { background: var(--visit); }
.visit.added { background: color-mix(in srgb, var(--visit) 35%, transparent); border: 1px solid var(--visit); }
.care { background: var(--care); }
.plan { background: var(--tone); }
.outing { background: var(--muted); }
.hour {
  border-inline: 1px solid transparent;
  background: color-mix(in srgb, var(--activity) 30%, transparent) padding-box;
}
.above { background-color: var(--activity); }
.opening { min-width: 2px; background: var(--primary-text-color); }
.future { background: color-mix(in srgb, var(--surface) 60%, transparent); }
.gap {
  background: repeating-linear-gradient(135deg, var(--muted) 0 12%, transparent 12% 50%) 0 0 / 6px 6px;
}
path { vector-effect: non-scaling-stroke; }
.activity { fill: var(--activity); stroke: var(--activity); stroke-width: 0.3px; }
.steps { fill: none; stroke: var(--orange-color); stroke-width: 1.5px; }
.axis { grid-column: 2; position: relative; height: 18px; }
.axis span {
  position: absolute; padding-left: 3px; border-left: 1px solid var(--muted);
  white-space: nowrap; line-height: 16px;
}
.legend { display: flex; flex-wrap: wrap; justify-content: center; gap: 0 12px; margin-top: 6px; }
.legend span { display: flex; align-items: center; gap: 4px; }
.legend i { width: 10px; height: 10px; border-radius: 2px; }
.legend .gap { box-shadow: inset 0 0 0 1px var(--muted); }
.legend .threshold { height: 2px; background: var(--orange-color); }

.week-days li {
  display: grid; grid-template-columns: 58px 1fr; align-items: center; padding: 3px 0;
  border-top: 1px solid var(--faint);
}
.date {
  min-height: 40px; padding: 0 6px 0 0; border-radius: 4px; overflow-wrap: normal; text-align: start;
  font-size: var(--ha-font-size-s); line-height: var(--ha-line-height-condensed);
}
.week-days .chips { gap: 4px; }
.week-days .chip { padding: 0 7px 0 4px; font-size: var(--ha-font-size-s); }
.week-days .brief { max-width: 11em; overflow: hidden; text-overflow: ellipsis; white-space: nowrap; }
.month-days { display: grid; grid-template-columns: repeat(7, minmax(0, 1fr)); gap: 2px; text-align: center; }
.cell {
  display: flex; flex-wrap: wrap; justify-content: center; align-content: start; min-height: 54px;
  padding: 2px; border: 1px solid var(--faint); border-radius: 6px; --mdc-icon-size: 16px;
}
.cell b { flex: 100%; font-size: var(--ha-font-size-s); }
.counts { display: flex; flex-wrap: wrap; gap: 2px 14px; margin-top: 10px; font-size: var(--ha-font-size-s); }
.counts li { display: flex; align-items: center; gap: 4px; --mdc-icon-size: 16px; }

.columns { display: flex; gap: 4px; }
.week { flex: 1; min-width: 0; text-align: center; line-height: var(--ha-line-height-condensed); }
.stack {
  display: flex; flex-direction: column; justify-content: flex-end; align-items: center;
  height: 96px; margin-bottom: 4px; border-bottom: 1px solid var(--muted);
}
.stack b {
  padding: 1px 2px; border-radius: 4px; background: var(--surface); white-space: nowrap;
  color: var(--primary-text-color); font-weight: var(--ha-font-weight-medium);
}
.stack i { flex: none; width: 70%; max-width: 40px; }
.stack b + i { border-radius: 4px 4px 0 0; }
.week span { overflow-wrap: normal; }
`;
