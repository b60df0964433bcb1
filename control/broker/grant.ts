import type { GrantRow } from "./tables.ts";

/** A person, as one resource's broker has verified them. No other resource or provider can name them. */
export interface GrantOwner {
  resourceUid: string;
  providerId: string;
  /** The caller's id. */
  person: string;
}

export interface GrantKey extends GrantOwner {
  kind: GrantRow["kind"];
  /** A client's id, or a server's uid. */
  target: string;
  /** Where a server's credential may go. Empty for a client. */
  destination: string;
}

export interface Grant<Data> extends GrantKey {
  id: string;
  createdAt: number;
  expiresAt: number;
  version: number;
  /** What people are shown of it: a client's name, or a server's id. */
  label: string;
  data: Data;
}

export type Content<Data> = Pick<Grant<Data>, "label" | "data">;
