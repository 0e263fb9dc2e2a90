import * as z from "zod";

const MILLISECONDS: Record<string, number> = { ns: 1e-6, us: 1e-3, µs: 1e-3, ms: 1, s: 1e3, m: 6e4, h: 3.6e6 };
const PART = /(\d{1,9}(?:\.\d{0,9})?|\.\d{1,9})(ns|us|µs|ms|s|m|h)/g;
const EXPECTED = "Expected a duration such as 90s, 30m or 1h30m";

/** A duration as Go writes it, read as milliseconds. Only zero needs no unit. */
export const Duration = z
  .union([z.literal(0), z.string().regex(new RegExp(`^(0|(${PART.source}){1,7})$`), EXPECTED)], EXPECTED)
  .transform((duration) =>
    [...String(duration).matchAll(PART)].reduce(
      (sum, [, count, unit = ""]) => sum + Number(count) * (MILLISECONDS[unit] ?? 0),
      0,
    ),
  );
