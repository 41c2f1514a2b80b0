// Times, in the browser's own zone, and numbers.

export function now() {
  return Date.now() / 1000;
}

/** The second at which this minute began. */
export function thisMinute() {
  return Math.floor(now() / 60) * 60;
}

export function dayOf(seconds) {
  return new Date(seconds * 1000).toDateString();
}

export class Formats {
  constructor(locale, words) {
    const dates = (options) => {
      const format = new Intl.DateTimeFormat(locale, options);
      return (seconds) => format.format(seconds * 1000);
    };
    this.words = words;
    this.clock = dates({ hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" });
    this.minute = dates({ hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
    this.shortDay = dates({ month: "short", day: "numeric" });
    this.fullDay = dates({ dateStyle: "full" });
    this.numericDay = dates({ dateStyle: "short" });
    this.moment = dates({ dateStyle: "medium", timeStyle: "long" });
    this.number = new Intl.NumberFormat(locale, { maximumFractionDigits: 1 }).format;
    this.compact = new Intl.NumberFormat(locale, { notation: "compact", maximumFractionDigits: 1 }).format;
  }

  /** As little as tells it apart from now. */
  brief(seconds) {
    if (dayOf(seconds) === dayOf(now())) return this.minute(seconds);
    return now() - seconds < 300 * 86400 ? this.shortDay(seconds) : this.numericDay(seconds);
  }

  /** A finished span, with tenths if it is short. */
  duration(seconds) {
    return seconds < 9.95 ? this.words.seconds(Math.max(seconds, 0).toFixed(1)) : this.elapsed(Math.round(seconds));
  }

  elapsed(seconds) {
    const whole = Math.max(Math.floor(seconds), 0);
    const minutes = Math.floor(whole / 60);
    if (minutes >= 60) return this.words.hours(Math.floor(minutes / 60), minutes % 60);
    return minutes ? this.words.minutes(minutes, whole % 60) : this.words.seconds(whole);
  }
}
