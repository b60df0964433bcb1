import { type ComponentChild, Fragment, type VNode } from "preact";
import type { CallGap, IndexedCall } from "../../../../api/wire/calls.ts";
import type { CallExplanation } from "../../../../api/wire/explanation.ts";
import { api } from "../kit/api.ts";
import { PageHead } from "../kit/parts.tsx";
import { usePolled } from "../kit/polling.tsx";
import { hrefOf } from "../kit/route.ts";
import { useKeptScroll } from "../kit/scroll.ts";
import { Moment } from "../kit/time.tsx";
import { CallsFailure } from "./call-list.tsx";
import { CallerLink, CallRule, Outcome, subjectOf } from "./call-parts.tsx";
import { Gaps } from "./gaps.tsx";

type ExplainedCall = CallExplanation & { call: IndexedCall; gaps: CallGap[] };

/** The explanation's own words, but for the rows that lead somewhere. */
function valueOf(call: IndexedCall, label: string, text: string): ComponentChild {
  const search = (query: Record<string, string | undefined>): VNode => (
    <a href={hrefOf("calls", undefined, query)}>{text}</a>
  );
  const who = call.identity_context;
  if (label === "Rule") return <CallRule call={call} />;
  if (label === "Time")
    return (
      <>
        <Moment iso={call.occurred_at} /> <small>{text}</small>
      </>
    );
  if (label === "Caller" && who && text.startsWith(who.user_id))
    return (
      <>
        <CallerLink call={call} />
        {text.slice(who.user_id.length)}
      </>
    );
  if (label === "Credential" && who?.credential) return search({ user: who.user_id, credential: who.credential });
  if (label === "From") return search({ source_address: call.source_address });
  return text;
}

function Sentences({ title, sentences }: { title: string; sentences: string[] }): VNode | null {
  if (sentences.length === 0) return null;
  return (
    <>
      <h2>{title}</h2>
      <ul>
        {sentences.map((sentence) => (
          <li key={sentence}>{sentence}</li>
        ))}
      </ul>
    </>
  );
}

function CallDetails({ explanation }: { explanation: ExplainedCall }): VNode {
  const { call, summary, records, policies, problems } = explanation;
  return (
    <>
      <PageHead
        title={
          <>
            <bdi class="tool">{subjectOf(call)}</bdi>
            <Outcome call={call} />
          </>
        }
      >
        Call <code>{explanation.correlationId}</code>
      </PageHead>
      {call.ending?.error_type && (
        <p class="notice warn">The call was allowed, and then failed: {call.ending.error_type}.</p>
      )}
      {problems.map((problem) => (
        <p key={problem} class="notice warn">
          {problem}
        </p>
      ))}
      <Gaps gaps={explanation.gaps} />
      <div class="explanation">
        <section class="card">
          <h2>The verdict</h2>
          <dl class="facts">
            {summary.map(({ label, text }) => (
              <Fragment key={label + text}>
                <dt>{label}</dt>
                <dd>{valueOf(call, label, text)}</dd>
              </Fragment>
            ))}
            {call.approval_id && (
              <>
                <dt>Approval</dt>
                <dd>
                  <a href={hrefOf("inbox", call.approval_id)}>{call.approval_id}</a>
                </dd>
              </>
            )}
          </dl>
        </section>
        <section class="card">
          <h2>Its records</h2>
          <ol>
            {records.map(({ record, details }) => (
              <li key={String(record.event_id)}>
                <span class="strong">{record.event_type}</span>{" "}
                <small>
                  <Moment iso={String(record.occurred_at)} />
                </small>
                {details.map((detail) => (
                  <p key={detail} class="hint">
                    {detail}
                  </p>
                ))}
              </li>
            ))}
          </ol>
          {policies.map(
            ({ policyId, source, ruleSet }) =>
              ruleSet !== null && (
                <details key={policyId}>
                  <summary>The rules of {typeof source === "string" ? source : "the policy"} at the time</summary>
                  <code>{policyId}</code>
                  {JSON.stringify(ruleSet, null, 1)
                    .split("\n")
                    .map((line, place) => (
                      <pre key={place}>{line}</pre>
                    ))}
                </details>
              ),
          )}
        </section>
        <section class="card meaning">
          <Sentences title="This establishes" sentences={explanation.establishes} />
          <Sentences title="It does not establish" sentences={explanation.doesNotEstablish} />
        </section>
      </div>
    </>
  );
}

export function CallPage({ id, server }: { id: string; server: string }): VNode {
  const path = `calls/${id}${server ? `?server=${encodeURIComponent(server)}` : ""}`;
  const { data, error } = usePolled(path, () => api<ExplainedCall>(path));
  useKeptScroll(data !== undefined);
  return (
    <>
      <a class="back" href={hrefOf("calls")}>
        ← All calls
      </a>
      {data && <CallDetails explanation={data} />}
      {error !== undefined && <CallsFailure error={error} />}
    </>
  );
}
