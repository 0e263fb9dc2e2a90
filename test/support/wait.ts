import { expect } from "vitest";

/** Polls until the matcher holds. The limit is generous, since it only decides how long a failure takes. */
export const expectSoon = (read) => expect.poll(read, { timeout: 60_000, interval: 100 });
