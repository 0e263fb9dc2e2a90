const TRUE = new Set(["1", "t", "T", "true", "True", "TRUE"]);
const FALSE = new Set(["0", "f", "F", "false", "False", "FALSE"]);

/** A label's or an annotation's value as Go's `strconv.ParseBool` reads it. Undefined for any other text. */
export function parseBoolean(text = ""): boolean | undefined {
  if (TRUE.has(text)) return true;
  return FALSE.has(text) ? false : undefined;
}
