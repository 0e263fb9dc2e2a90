import { styleText } from "node:util";

type Style = Parameters<typeof styleText>[0];

/** One line with no control characters, since some of the text comes from the cluster. */
export function printable(text: string): string {
  return text.replace(/\p{Cc}+/gu, " ");
}

function styled(text: string, style?: Style): string {
  const hasColour = process.stdout.isTTY && process.stdout.hasColors();
  return style && hasColour ? styleText(style, printable(text)) : printable(text);
}

export function heading(text: string): void {
  console.log(`\n${styled(text, "bold")}`);
}

export function print(text: string, style?: Style): void {
  console.log(`   ${styled(text, style)}`);
}

export function printTable(header: string[], rows: string[][]): void {
  const widths = header.map((title, index) => Math.max(title.length, ...rows.map((row) => row[index]?.length ?? 0)));
  const align = (row: string[]) =>
    row
      .map((cell, index) => cell.padEnd(widths[index] ?? 0))
      .join("   ")
      .trimEnd();
  print(align(header), "dim");
  for (const row of rows) print(align(row));
}

/** A command that a POSIX shell splits back into these words. */
export function shellCommand(words: string[]): string {
  return words
    .map((word) => (/^[\w./:=@-]+$/.test(word) ? word : `'${word.replaceAll("'", String.raw`'\''`)}'`))
    .join(" ");
}
