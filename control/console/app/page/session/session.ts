import { RequestError, request, storedToken } from "../kit/api.ts";
import { finishSignIn } from "./oidc.ts";

export interface User {
  id: string;
  groups: string[];
  tenant: string | null;
}

/** Keeps the token only if the API accepts it. */
export async function signIn(token: string): Promise<User> {
  if (!/^[!-~]+$/.test(token)) throw new Error("A token has no spaces or accents. Paste it alone.");
  try {
    const user = await request<User>("api/me", { token });
    storedToken.set(token);
    return user;
  } catch (error) {
    if (!(error instanceof RequestError && error.status === 401)) throw error;
    storedToken.clear();
    throw new Error(`The token was not accepted (${error.message}).`, { cause: error });
  }
}

/** The user whom the address or this tab's token proves, if any. Credentials leave the address bar first. */
export async function resumeSession(): Promise<User | undefined> {
  const query = new URLSearchParams(location.search);
  if (location.search) history.replaceState(null, "", location.pathname + location.hash);
  const isAnswer = query.has("code") || query.has("error");
  const token = isAnswer ? await finishSignIn(query) : (query.get("token") ?? storedToken.get());
  return token ? signIn(token) : undefined;
}
