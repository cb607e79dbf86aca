// The day, week or month that the card shows.
import { addDays, addMonths } from "./format.js";

export const SPANS = ["day", "week", "month"];

/** Its first and last date. */
export function datesOf(span, date, format) {
  if (span === "day") return [date, date];
  if (span === "week") return [format.weekOf(date), addDays(format.weekOf(date), 6)];
  return [addMonths(date, 0), addDays(addMonths(date, 1), -1)];
}

export function titleOf(span, [first, last], { format, now }) {
  if (span === "day") return format.day(first, now);
  return span === "week" ? format.range(first, last) : format.month(first);
}
