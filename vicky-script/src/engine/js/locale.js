// `toLocaleString` and its kin, for the bot's two languages. QuickJS has no `Intl`, and would
// silently ignore the locale. What cannot be done here is an error that names what to use.

"use strict";

// oxlint-disable-next-line no-unused-expressions
(/** @type {Toolkit} */ { host, language }) => {
  /** @typedef {Record<string, any>} Options */
  const FOR_DATES = 'use vicky.formatTime(ms, "%Y-%m-%d %H:%M"), or a package such as dayjs';
  const DATE_FIELDS = ["weekday", "year", "month", "day"];
  const TIME_FIELDS = ["hour", "minute", "second"];

  /** @type {(what: string, advice: string) => never} */
  const refuse = (what, advice) => {
    throw new RangeError(`there is no Intl here, so ${what} cannot be used; ${advice}`);
  };

  /** @type {(locales: unknown, advice: string) => boolean} */
  const isChinese = (locales, advice) => {
    const tag = String([locales].flat()[0] ?? language).toLowerCase();
    if (!/^(en(-us)?|zh(-hans)?(-cn)?)$/.test(tag)) refuse(`the locale ${tag}`, advice);
    return tag.startsWith("zh");
  };

  /** @type {(options: Options, allowed: Record<string, unknown[] | null>, advice: string) => void} */
  const check = (options, allowed, advice) => {
    for (const [name, value] of Object.entries(options)) {
      if (value !== undefined && allowed[name] !== null && !allowed[name]?.includes(value)) {
        refuse(`${name}: ${value}`, advice);
      }
    }
  };

  const DIGITS = ["numeric", "2-digit"];
  const DATE_OPTIONS = {
    ...Object.fromEntries(["day", ...TIME_FIELDS].map((name) => [name, DIGITS])),
    year: ["numeric"],
    month: [...DIGITS, "long", "short"],
    weekday: ["long", "short"],
    hour12: [false],
    hourCycle: ["h23"],
    timeZone: null,
  };

  /** @type {(style: string | undefined, letter: string) => string | undefined} */
  const digits = (style, letter) => style && (style === "2-digit" ? `%${letter}` : `%-${letter}`);
  /** @type {(parts: unknown[], between: string) => string} */
  const joined = (parts, between) => parts.filter(Boolean).join(between);

  /** The date as a format of strftime. @type {(options: Options, chinese: boolean, weekday: number) => string} */
  const datePattern = ({ weekday, year, month, day }, chinese, dayOfWeek) => {
    const isNamed = month === "long" || month === "short";
    const [y, m, d] = [year && "%Y", digits(isNamed ? "numeric" : month, "m"), digits(day, "d")];
    if (!chinese) {
      const named = joined([joined([month === "long" ? "%B" : "%b", d], " "), y], d ? ", " : " ");
      const date = isNamed ? named : joined([m, d, y], "/");
      return joined([weekday && (weekday === "long" ? "%A" : "%a"), date], ", ");
    }
    const hasUnits = isNamed || [y, m, d].filter(Boolean).length === 1;
    const date = hasUnits
      ? joined([y && `${y}年`, m && `${m}月`, d && `${d}日`], "")
      : joined([y, m, d], "/");
    return (
      date + (weekday ? (weekday === "long" ? "星期" : "周") + "日一二三四五六"[dayOfWeek] : "")
    );
  };

  /** @type {(options: Options, chinese: boolean) => string} */
  const timePattern = ({ hour, minute, second, hour12, hourCycle }, chinese) => {
    if (!hour && !minute && !second) return "";
    if (!hour || !minute) refuse("a time without hour and minute", FOR_DATES);
    const rest = second ? ":%M:%S" : ":%M";
    return chinese || hour12 === false || hourCycle
      ? `%H${rest}`
      : `${digits(hour, "I")}${rest} %p`;
  };

  /** Each of `defaults` is shown unless the options name one of `chosen`.
   * @type {(defaults: string[], chosen: string[]) => (ms: number, locales?: unknown, given?: Options) => string} */
  const dateFormatter =
    (defaults, chosen) =>
    (ms, locales, given = {}) => {
      if (Number.isNaN(ms)) return "Invalid Date";
      const chinese = isChinese(locales, FOR_DATES);
      check(given, DATE_OPTIONS, FOR_DATES);
      const usual = chosen.some((name) => given[name]) ? [] : defaults;
      const options = { ...given, ...Object.fromEntries(usual.map((name) => [name, "numeric"])) };
      /** @type {(pattern: string) => string} */
      const format = (pattern) => host("vicky.formatTime", ms, pattern, given.timeZone);
      const date = datePattern(options, chinese, Number(format("%w")));
      const between = chinese ? " " : options.month === "long" ? " at " : ", ";
      return format(joined([date, timePattern(options, chinese)], between));
    };

  /** @type {(number: number, locales?: unknown, options?: Options) => string} */
  const formatNumber = (number, locales, options = {}) => {
    const advice = "use toFixed, and add the unit yourself";
    isChinese(locales, advice);
    const allowed = {
      style: ["decimal"],
      useGrouping: null,
      minimumFractionDigits: null,
      maximumFractionDigits: null,
    };
    check(options, allowed, advice);
    if (!Number.isFinite(number)) return String(number).replace("Infinity", "∞");
    const { minimumFractionDigits: least = 0, maximumFractionDigits: most = Math.max(least, 3) } =
      options;
    const [whole, fraction = ""] = number.toFixed(most).split(".");
    const grouped = options.useGrouping === false ? whole : whole.replace(/\B(?=(\d{3})+$)/g, ",");
    return joined([grouped, fraction.replace(/0+$/, "").padEnd(least, "0")], ".");
  };

  const DATE = DATE_FIELDS.slice(1);
  return {
    formatDateTime: dateFormatter([...DATE, ...TIME_FIELDS], [...DATE_FIELDS, ...TIME_FIELDS]),
    formatDate: dateFormatter(DATE, DATE_FIELDS),
    formatTime: dateFormatter(TIME_FIELDS, TIME_FIELDS),
    formatNumber,
  };
};
