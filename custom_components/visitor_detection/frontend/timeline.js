import { HOUR } from "./format.js";
import { legend, note, when } from "./parts.js";
import { html, nothing, styleMap, svg } from "./vendor/lit.js";

/** Pixels. A half-hour visit is far narrower than a finger. */
const REACH = 14;

/** One day. A mark is {kind, start, end, label}, and the `subject` that a tap on it opens. */
export function timeline(day, home, showEntropy) {
  const { words } = home.format;
  const hours = showEntropy && day.entropy;
  const lanes = [
    visitLane(day, home),
    day.calls.length && callLane(day, home),
    day.openings && doorLane(day, home),
    ...day.rooms.map((room) => roomLane(day, room, home)),
    hours && entropyLane(day, home),
  ];
  return html`<div class="lanes">
      ${lanes.filter(Boolean).map((lane) => draw(day, lane, home))} ${axis(day, home.format)}
    </div>
    ${when(day.hidden, () => note(words.sensors_hidden))}
    ${legend(
      day.outings.length && ["outing", words.out],
      day.gaps.length + day.unwatched.length && ["gap", words.no_data],
      hours && ["above", words.above_threshold],
      hours && ["threshold", words.threshold],
    )}`;
}

/** A day has 23 to 25 hours, so places are shares of its real length. */
const share = (day, time) =>
  (100 * (Math.min(Math.max(time, day.start), day.end) - day.start)) / (day.end - day.start);

const spanMarks = (spans, kind, name, format, now) =>
  spans.map(([start, end]) => ({
    kind,
    start,
    end: end ?? now,
    label: `${name}: ${format.span(start, end)}`,
  }));

const labels = (marks) => marks.map((mark) => mark.label).join("; ");

function visitLane(day, { format, now }) {
  const { words } = format;
  const visits = day.visits.map((visit) => ({
    kind: `visit ${visit.source}`,
    start: visit.start,
    end: visit.end ?? now,
    label: `${words.visit}: ${format.span(visit.start, visit.end)}`,
    subject: { visit_id: visit.visit_id },
  }));
  const marks = [...spanMarks(day.outings, "outing", words.out, format, now), ...visits];
  const gaps = spanMarks(day.unwatched, "gap", words.no_data, format);
  return { name: words.visits, kind: "tall", marks, gaps, summary: labels([...marks, ...gaps]) };
}

function callLane(day, { format }) {
  const marks = day.calls.map((call) => ({
    kind: `plan ${call.outcome}`,
    start: call.planned_start,
    end: call.planned_end,
    label: `${call.summary}: ${format.span(call.planned_start, call.planned_end)}`,
    subject: { call_id: call.call_id },
    // An all-day plan is a strip under the timed ones, and is the last choice for a tap.
    ...(call.days && { height: "20%", underneath: true }),
  }));
  return { name: format.words.planned, kind: "tall", marks, gaps: [], summary: labels(marks) };
}

function doorLane({ openings }, { format }) {
  const marks = openings.map((time) => ({
    kind: "opening",
    start: time,
    end: time,
    label: format.say("door_opened_at", { time: format.time(time) }),
  }));
  const summary = openings.map((time) => format.time(time)).join(", ");
  return { name: format.words.door, marks, summary };
}

const drawing = (kind, path) =>
  html`<svg class=${kind} viewBox="0 0 100 1" preserveAspectRatio="none">
    ${svg`<path d=${path}></path>`}
  </svg>`;

/** A room has hundreds of spans a day, so they are drawn as one path. */
function roomLane(day, { name, activity }, { format }) {
  const bands = activity.map(([from, to]) => `M${share(day, from)} 0V1H${share(day, to)}V0z`);
  return {
    name,
    marks: spanMarks(activity, null, format.say("movement_in", { room: name }), format),
    drawing: drawing("activity", bands.join("")),
    summary: format.duration(activity.reduce((sum, [start, end]) => sum + end - start, 0)),
  };
}

function entropyLane(day, { format }) {
  const { words } = format;
  const top = 1.1 * Math.max(0.1, ...day.entropy.flatMap((hour) => [hour.value, hour.threshold]));
  const digits = (value) => format.number(value, { maximumFractionDigits: 2 });
  const judged = day.entropy.filter((hour) => hour.threshold !== null);
  const above = judged.filter((hour) => hour.value > hour.threshold);
  const marks = day.entropy.map((hour) => ({
    kind: above.includes(hour) ? "hour above" : "hour",
    start: hour.start,
    end: hour.start + HOUR,
    height: `${(100 * hour.value) / top}%`,
    label:
      `${words.entropy}, ${format.span(hour.start, hour.start + HOUR)}: ${digits(hour.value)}` +
      (judged.includes(hour) ? ` (${words.threshold}: ${digits(hour.threshold)})` : ""),
  }));
  const steps = judged.map(({ start, threshold }, index) => {
    const joined = judged[index - 1]?.start === start - HOUR;
    return `${joined ? "L" : "M"}${share(day, start)} ${1 - threshold / top}H${share(day, start + HOUR)}`;
  });
  const times = above.map((hour) => format.time(hour.start)).join(", ");
  return {
    name: words.entropy,
    kind: "chart",
    marks,
    drawing: drawing("steps", steps.join("")),
    summary: times && `${words.above_threshold}: ${times}`,
  };
}

function draw(day, lane, home) {
  const { format } = home;
  const gaps = lane.gaps ?? spanMarks(day.gaps, "gap", format.words.no_data, format);
  const future = { kind: day.through < day.end && "future", start: day.through, end: day.end };
  const place = ({ kind, start, end, height, label }) => {
    const [left, right] = [share(day, start), share(day, end)];
    const style = styleMap({ left: `${left}%`, width: `${right - left}%`, height });
    return html`<i class=${kind} title=${label ?? nothing} style=${style}></i>`;
  };
  return html`<span class="name" title=${lane.name} aria-hidden="true">${lane.name}</span>
    <div
      class="lane ${lane.kind ?? ""}"
      role="img"
      aria-label="${lane.name}: ${lane.summary || "–"}"
      @click=${(click) => tap(click, day, [...lane.marks, ...gaps], home)}
    >
      ${[...gaps, future, ...lane.marks].filter((mark) => mark.kind).map(place)} ${lane.drawing}
    </div>`;
}

/** Opens the nearest visit or call within reach, or else the moment that was tapped. */
function tap({ clientX, currentTarget }, day, marks, home) {
  const { left, width } = currentTarget.getBoundingClientRect();
  const secondsPerPixel = (day.end - day.start) / width;
  const time = day.start + (clientX - left) * secondsPerPixel;
  const distance = ({ start, end }) => Math.max(0, start - time, time - end);
  const near = marks
    .filter((mark) => distance(mark) <= REACH * secondsPerPixel)
    .sort((a, b) => !!a.underneath - !!b.underneath || distance(a) - distance(b));
  const mark = near.find((each) => each.subject) ?? near[0];
  if (mark?.subject) return home.open(mark.subject);
  const moment = mark?.kind === "opening" ? mark.start : time;
  if (moment < home.now) home.open({ moment, label: mark?.label, openings: day.openings });
}

function axis(day, format) {
  const ticks = [];
  for (let time = day.start; time < day.end; time += HOUR) {
    if (format.hourOfDay(time) % 6 === 0) ticks.push(time);
  }
  const tick = (time) =>
    html`<span style=${styleMap({ left: `${share(day, time)}%` })}>${format.tick(time)}</span>`;
  return html`<div class="axis" aria-hidden="true">${ticks.map(tick)}</div>`;
}
