// For `node --import`: the GitHub server has no setting for its API's address, so its requests are sent to the mock.
const { fetch } = globalThis;
globalThis.fetch = (url, init) => {
  const { pathname, search } = new URL(String(url));
  return fetch(`${process.env.MOCK_ORIGIN}${pathname}${search}`, init);
};
