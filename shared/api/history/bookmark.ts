import * as z from "zod";
import { HttpError } from "#http/errors.ts";
import type { Place, Step } from "./happenings.ts";

/** A bookmark travels in a URL, which cannot hold a place for each scope of a large fleet. */
const MAX_PLACES = 100;

const Stored = z.tuple([z.number(), z.array(z.tuple([z.string(), z.tuple([z.int(), z.int()])]))]);

/** How far a search through many journals has come: to a moment, and in those that it read last, to a record. */
export class Bookmark {
  #at = Number.MAX_SAFE_INTEGER;
  /** The most recently read come last. */
  #places = new Map<string, Place>();

  constructor(text: string | undefined) {
    if (text === undefined) return;
    try {
      const [at, places] = Stored.parse(JSON.parse(Buffer.from(text, "base64url").toString()));
      this.#at = at;
      this.#places = new Map(places);
    } catch {
      throw new HttpError(400, "continue: Give the value from the page before, unchanged.");
    }
  }

  /** Where the scope goes on: after a place, or else with its first entry that is no newer than a moment. */
  in(scope: string): Place | number {
    return this.#places.get(scope) ?? this.#at;
  }

  advanceTo({ scope, at, place }: Step): void {
    this.#at = Math.min(this.#at, at);
    this.#places.delete(scope);
    this.#places.set(scope, place);
  }

  toString(): string {
    return Buffer.from(JSON.stringify([this.#at, [...this.#places].slice(-MAX_PLACES)])).toString("base64url");
  }
}
