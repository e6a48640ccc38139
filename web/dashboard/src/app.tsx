// The frame around the views: who is signed in, where they are, and whether what they see is live.
import { useEffect, useErrorBoundary, useRef } from "preact/hooks";
import { asRefusal, type Refusal, token } from "./api/client";
import { connection, reconnect } from "./api/live";
import { useResource } from "./api/resource";
import { signingIn, signOut } from "./api/session";
import type { Session } from "./api/types";
import { dark, switchTheme } from "./page";
import { Icon, type IconName } from "./parts/icon";
import { Heading } from "./parts/layout";
import { Empty, Loaded, Trouble } from "./parts/notices";
import { href, type Route, route } from "./route";
import { useStore } from "./store";
import { DagView } from "./views/dag";
import { DagsView } from "./views/dags";
import { JobView } from "./views/job";
import { JobsView } from "./views/jobs";
import { MachineView } from "./views/machine";
import { PoolView } from "./views/pool";
import { SharesView } from "./views/shares";
import { SubmitView } from "./views/submit";
import { UsageView } from "./views/usage";

const SECTIONS: [section: string, label: string, icon: IconName][] = [
  ["pool", "Pool", "screen"],
  ["jobs", "Jobs", "list"],
  ["dags", "DAGs", "graph"],
  ["usage", "Usage", "chart"],
  ["shares", "Shares", "shares"],
  ["submit", "Submit", "plus"],
];

function View({ at: { section, item, query }, user }: { at: Route; user: string }) {
  const [fault] = useErrorBoundary();
  if (fault) return <Trouble problem={{ ...asRefusal(fault).problem, remedy: "This view failed. Reload the page" }} />;
  switch (section) {
    case "pool":
      return item ? <MachineView name={item} /> : <PoolView query={query} />;
    case "jobs":
      return item ? <JobView id={item} query={query} /> : <JobsView query={query} user={user} />;
    case "dags":
      return item ? <DagView cluster={item} /> : <DagsView />;
    case "usage":
      return <UsageView query={query} />;
    case "shares":
      return <SharesView user={user} />;
    case "submit":
      return <SubmitView />;
    default:
      return (
        <>
          <Heading title="Not found" />
          <Empty icon="search" title="There is no such page">
            Go to <a href={href("pool")}>the pool</a>.
          </Empty>
        </>
      );
  }
}

function Outage() {
  const state = useStore(connection);
  if (state === "connecting" || (state !== "lost" && state.schedd && state.collector)) return null;
  return (
    <div class="notice outage owner" role="alert">
      <Icon name="warning" />
      {state === "lost" ? (
        <>
          <p>
            <strong>The server does not answer.</strong> What you see may be out of date, and will catch up by itself.
          </p>
          <button type="button" onClick={reconnect}>
            Try now
          </button>
        </>
      ) : (
        <p>
          <strong>The {state.schedd ? "collector" : "schedd"} is out of reach,</strong> so{" "}
          {state.schedd ? "machines" : "jobs"} may be out of date. <code>gleaner doctor</code> says why.
        </p>
      )}
    </div>
  );
}

function Pulse() {
  const state = useStore(connection);
  const [label, tone] =
    state === "connecting" ? ["Connecting", "wait"] : state === "lost" ? ["Reconnecting", "owner"] : ["Live", "good"];
  return (
    <span class={`pulse ${tone}`} role="status" aria-label="Connection">
      {label}
    </span>
  );
}

function focusSearch(event: KeyboardEvent): void {
  const search = document.querySelector<HTMLElement>("input[type=search]");
  if (event.key !== "/" || !search || (event.target as Element).matches("input, textarea")) return;
  event.preventDefault();
  search.focus();
}

function SignedIn({ refusal }: { refusal: Refusal | null }) {
  const session = useResource<Session>("session");
  const at = useStore(route);
  const isDark = useStore(dark);
  const main = useRef<HTMLElement>(null);
  const place = href(at.section, at.item);
  const shown = useRef(place);

  useEffect(() => {
    addEventListener("keydown", focusSearch);
    return () => removeEventListener("keydown", focusSearch);
  }, []);
  useEffect(() => {
    if (shown.current === place) return;
    shown.current = place;
    signingIn.set(null);
    scrollTo(0, 0);
    if (!main.current?.contains(document.activeElement)) main.current?.focus({ preventScroll: true });
  }, [place]);

  const theme = isDark ? "Use the light theme" : "Use the dark theme";
  return (
    <>
      <button type="button" class="skip" onClick={() => main.current?.focus()}>
        Skip to the content
      </button>
      <header class="top">
        <a class="brand" href={href("pool")}>
          <img src="icon.svg" alt="" />
          Gleaner
        </a>
        <nav aria-label="Views">
          {SECTIONS.map(([section, label, icon]) => (
            <a key={section} href={href(section)} aria-current={section === at.section ? "page" : undefined}>
              <Icon name={icon} />
              {label}
            </a>
          ))}
        </nav>
        <Pulse />
        <span class="who" title={session.data ? `${session.data.user} on ${session.data.host}` : undefined}>
          {session.data?.user}
        </span>
        <button type="button" class="plain" aria-label={theme} title={theme} onClick={switchTheme}>
          <Icon name={isDark ? "sun" : "moon"} />
        </button>
        <button type="button" class="plain" aria-label="Sign out" title="Sign out" onClick={signOut}>
          <Icon name="leave" />
        </button>
      </header>
      <main ref={main} tabIndex={-1}>
        <Outage />
        {refusal && <Trouble problem={refusal.problem} mild />}
        <Loaded from={session}>{({ user }) => <View key={place} at={at} user={user} />}</Loaded>
      </main>
    </>
  );
}

function SignedOut({ refusal }: { refusal: Refusal | null }) {
  return (
    <main class="signed-out">
      <img src="icon.svg" alt="" />
      <Heading title="Sign in" note="Gleaner has no passwords. On the submit host, run" />
      <pre>gleaner web link</pre>
      <p class="note">and open the link that it prints. A link works once, and signs you in as yourself.</p>
      {refusal && <Trouble problem={refusal.problem} />}
    </main>
  );
}

export function App() {
  const attempt = useStore(signingIn);
  const held = useStore(token);
  if (attempt === "under way") return <div class="loading" role="progressbar" aria-label="Signing in" />;
  return held ? <SignedIn key={held} refusal={attempt} /> : <SignedOut refusal={attempt} />;
}
