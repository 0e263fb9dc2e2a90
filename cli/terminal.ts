import { styleText } from "node:util";

export type Style = Parameters<typeof styleText>[0];
export type Cell = string | { text: string; style?: Style };

/** One line with no control characters, since some of the text comes from the cluster. */
export function printable(text: string): string {
  return text.replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]+/gu, " ");
}

/** `hasColors` honours NO_COLOR. */
export function styled(text: string, style?: Style, stream: NodeJS.WriteStream = process.stdout): string {
  return style && stream.isTTY && stream.hasColors() ? styleText(style, printable(text)) : printable(text);
}

/** Columns as kubectl aligns them. One that is empty in every row is left out. */
export function printTable(header: string[], rows: Cell[][], indent = ""): void {
  const cells = [header.map((text): Cell => ({ text, style: "dim" })), ...rows].map((row) =>
    row.map((cell) => (typeof cell === "string" ? { text: cell } : cell)),
  );
  const columns = header.flatMap((_, index) => {
    const widths = cells.map((row) => printable(row[index]?.text ?? "").length);
    const isEmpty = rows.length > 0 && widths.slice(1).every((width) => width === 0);
    return isEmpty ? [] : { index, width: widths.reduce((a, b) => Math.max(a, b)) };
  });
  for (const row of cells) {
    const padded = columns.map(({ index, width }) => {
      const { text, style } = row[index] ?? { text: "" };
      return styled(text, style) + " ".repeat(width - printable(text).length);
    });
    console.log(indent + padded.join("   ").trimEnd());
  }
}

/** A command that a POSIX shell splits back into these words. */
export function shellCommand(words: string[]): string {
  return words
    .map((word) => (/^[\w./:=@-]+$/.test(word) ? word : `'${word.replaceAll("'", String.raw`'\''`)}'`))
    .join(" ");
}
