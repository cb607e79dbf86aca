export const MINUTE = 60;
export const HOUR = 3600;
export const DAY = 86400;

const WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

/** Dates are YYYY-MM-DD, and have no time zone. */
export const addDays = (date, days) =>
  new Date(Date.parse(date) + days * DAY * 1000).toISOString().slice(0, 10);

export const daysBetween = (first, last) => (Date.parse(last) - Date.parse(first)) / (DAY * 1000);

export const addMonths = (date, months) => {
  const [year, month] = date.split("-").map(Number);
  return new Date(Date.UTC(year, month - 1 + months)).toISOString().slice(0, 10);
};

export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export const iso = (time) => new Date(time * 1000).toISOString();

/** Words, times and numbers as the user's profile asks for them. Times are epoch seconds. */
export class Format {
  constructor({ locale, config }, words) {
    const { language } = locale;
    const orSystem = (choice) => (choice === "system" ? undefined : language);
    const timeZone =
      locale.time_zone === "local"
        ? Intl.DateTimeFormat().resolvedOptions().timeZone
        : config.time_zone;
    const hourCycle =
      { 12: "h12", 24: "h23" }[locale.time_format] ??
      Intl.DateTimeFormat(orSystem(locale.time_format), { hour: "numeric" }).resolvedOptions()
        .hourCycle;
    const clock = (options) => Intl.DateTimeFormat(language, { timeZone, hourCycle, ...options });
    const calendar = (options) =>
      Intl.DateTimeFormat(orSystem(locale.date_format), {
        timeZone: "UTC",
        day: "numeric",
        month: "short",
        ...options,
      });

    this.language = language;
    this.timeZone = timeZone;
    this.words = words;
    this._firstWeekday = locale.first_weekday;
    this._time = clock({ hour: "numeric", minute: "2-digit" });
    this._tick = hourCycle === "h12" ? clock({ hour: "numeric" }) : this._time;
    this._isoDate = Intl.DateTimeFormat("sv", { timeZone });
    this._isoTime = Intl.DateTimeFormat("sv", { timeZone, timeStyle: "short" });
    this._hourOfDay = Intl.DateTimeFormat("en", { timeZone, hour: "numeric", hourCycle: "h23" });
    this._shortDate = calendar({});
    this._longDate = calendar({ weekday: "short" });
    this._fullDate = calendar({ weekday: "short", year: "numeric" });
    this._range = calendar({ year: "numeric" });
    this._month = calendar({ day: undefined, month: "long", year: "numeric" });
    this._weekday = calendar({ day: undefined, month: undefined, weekday: "short" });
    this._relative = new Intl.RelativeTimeFormat(language, { numeric: "auto" });
  }

  /** Monday is 0. Firefox does not know a language's week. */
  get firstWeekday() {
    const chosen = WEEKDAYS.indexOf(this._firstWeekday);
    if (chosen >= 0) return chosen;
    return (new Intl.Locale(this.language).getWeekInfo?.().firstDay ?? 1) - 1;
  }

  say(key, values) {
    return this.words[key].replace(/\{(\w+)\}/g, (_, name) => values[name]);
  }

  time(time) {
    return this._time.format(time * 1000);
  }

  tick(time) {
    return this._tick.format(time * 1000);
  }

  hourOfDay(time) {
    return Number(this._hourOfDay.format(time * 1000));
  }

  dateOf(time) {
    return this._isoDate.format(time * 1000);
  }

  shortDate(date) {
    return this._shortDate.format(Date.parse(date));
  }

  /** What a clock in the viewer's zone shows, as a datetime-local field wants it. */
  wallTime(time) {
    return `${this.dateOf(time)}T${this._isoTime.format(time * 1000)}`;
  }

  /** The reverse of `wallTime`. The second pass is for days on which the clocks change. */
  fromWallTime(text) {
    const wall = Date.parse(`${text}Z`) / 1000;
    const closer = (time) => time + wall - Date.parse(`${this.wallTime(time)}Z`) / 1000;
    return Number.isNaN(wall) ? null : closer(closer(wall));
  }

  weekOf(date) {
    return addDays(date, -((new Date(date).getUTCDay() + 13 - this.firstWeekday) % 7));
  }

  weekday(date) {
    return this._weekday.format(Date.parse(date));
  }

  month(date) {
    return capitalised(this._month.format(Date.parse(date)));
  }

  range(first, last) {
    return this._range.formatRange(Date.parse(first), Date.parse(last));
  }

  /** The weekday and date, with the year unless it is that of `other`. */
  longDate(date, other) {
    const sameYear = date.slice(0, 4) === this.dateOf(other).slice(0, 4);
    return (sameYear ? this._longDate : this._fullDate).format(Date.parse(date));
  }

  /** "Today", "Yesterday" or a weekday and date. */
  day(date, now) {
    const days = daysBetween(this.dateOf(now), date);
    if (Math.abs(days) > 1) return this.longDate(date, now);
    return capitalised(this._relative.format(days, "day"));
  }

  /** The time, with the weekday and date unless it is on the same day as `other`. */
  moment(time, other) {
    const date = this.dateOf(time);
    if (date === this.dateOf(other)) return this.time(time);
    return `${this.longDate(date, other)}, ${this.time(time)}`;
  }

  span(start, end) {
    return `${this.time(start)} – ${end === null ? this.words.now : this.moment(end, start)}`;
  }

  /** A span, with its day unless that is `date`. */
  datedSpan(start, end, now, date) {
    const day = this.dateOf(start);
    return `${day === date ? "" : `${this.day(day, now)}, `}${this.span(start, end)}`;
  }

  list(items) {
    return new Intl.ListFormat(this.language).format(items);
  }

  ago(seconds) {
    const relative = new Intl.RelativeTimeFormat(this.language);
    const [count, unit] = roughly(seconds);
    return relative.format(-count, unit);
  }

  about(seconds) {
    const [count, unit] = roughly(seconds);
    return this.number(count, { style: "unit", unit, unitDisplay: "long" });
  }

  duration(seconds) {
    const total = Math.round(seconds / MINUTE);
    const [hours, minutes] = [Math.floor(total / 60), total % 60];
    return [
      hours && this.number(hours, { style: "unit", unit: "hour" }),
      (minutes || !hours) && this.number(minutes, { style: "unit", unit: "minute" }),
    ]
      .filter(Boolean)
      .join(" ");
  }

  /** The difference of the two clock times as displayed, which is how the notices count. */
  elapsed(start, end) {
    return this.duration(Math.max(0, Math.floor(end / MINUTE) - Math.floor(start / MINUTE)) * MINUTE);
  }

  number(value, options) {
    return value.toLocaleString(this.language, options);
  }
}

function roughly(seconds) {
  if (seconds >= 1.5 * DAY) return [Math.round(seconds / DAY), "day"];
  if (seconds >= HOUR) return [Math.round(seconds / HOUR), "hour"];
  return [Math.max(1, Math.floor(seconds / MINUTE)), "minute"];
}
