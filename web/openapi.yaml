openapi: 3.1.0
info:
  title: Gleaner
  version: "1"
  description: >
    The jobs of one submit host, and the machines of its pool. docs/api.md is the manual.
    Times are seconds since 1970. A field whose value is unknown or does not apply is null.
    Text that is not UTF-8 has U+FFFD in place of its bad bytes. Whatever takes GET also takes HEAD.
  license: {name: Apache-2.0, identifier: Apache-2.0}
security: [{token: []}]

paths:
  /api/v1:
    get:
      operationId: describeServer
      summary: The server's version and routes
      security: []
      responses:
        "200": {description: The server, content: {application/json: {schema: {$ref: "#/components/schemas/Server"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/openapi.yaml:
    get:
      operationId: getOpenApi
      summary: This file
      security: []
      responses:
        "200": {description: This file, content: {application/yaml: {}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/session:
    post:
      operationId: signIn
      summary: Exchange a sign-in link's code, which works once, for a token
      security: []
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, additionalProperties: false, required: [code], properties: {code: {type: string}}}
      responses:
        "201": {description: Signed in, content: {application/json: {schema: {$ref: "#/components/schemas/SignedIn"}}}}
        default: {$ref: "#/components/responses/Problem"}
    get:
      operationId: getSession
      summary: Whom the token acts as
      responses:
        "200": {description: The caller, content: {application/json: {schema: {$ref: "#/components/schemas/Session"}}}}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: signOut
      summary: Revoke the token
      responses:
        "204": {description: Revoked}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/jobs:
    get:
      operationId: listJobs
      summary: A page of the queue
      parameters:
        - {$ref: "#/components/parameters/Owner"}
        - {$ref: "#/components/parameters/Cluster"}
        - {$ref: "#/components/parameters/Offset"}
        - {$ref: "#/components/parameters/Limit"}
        - {$ref: "#/components/parameters/Dags"}
        - {name: state, in: query, description: States with commas between, schema: {type: string}}
        - {name: machine, in: query, description: Only jobs that run on this machine, schema: {type: string}}
        - {name: dag, in: query, description: Only the nodes of the DAG with this cluster id, schema: {type: integer}}
        - name: search
          in: query
          description: Text in any case within the id, owner, name, command, arguments or node
          schema: {type: string}
        - {name: order, in: query, schema: {enum: [newest, oldest], default: newest}}
      responses:
        "200": {description: The page, content: {application/json: {schema: {$ref: "#/components/schemas/JobPage"}}}}
        default: {$ref: "#/components/responses/Problem"}
    post:
      operationId: submitJobs
      summary: Queue all the jobs of a submit description, or none
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Submission"}}}
      responses:
        "201": {description: Queued, content: {application/json: {schema: {$ref: "#/components/schemas/Submitted"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/history:
    get:
      operationId: listHistory
      summary: A page of the jobs that have left the queue, the latest to leave first
      parameters:
        - {$ref: "#/components/parameters/Owner"}
        - {$ref: "#/components/parameters/Cluster"}
        - {$ref: "#/components/parameters/Offset"}
        - {$ref: "#/components/parameters/Limit"}
        - {$ref: "#/components/parameters/Dags"}
      responses:
        "200":
          description: The page
          content: {application/json: {schema: {$ref: "#/components/schemas/HistoryPage"}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/jobs/{id}:
    parameters: [{$ref: "#/components/parameters/Job"}]
    get:
      operationId: getJob
      summary: One job of the queue or the history, with its runs and why it waits
      responses:
        "200": {description: The job, content: {application/json: {schema: {$ref: "#/components/schemas/JobDetail"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/jobs/{id}/hold:
    parameters: [{$ref: "#/components/parameters/JobOrCluster"}]
    post:
      operationId: holdJobs
      summary: Hold a job or a cluster
      requestBody: {$ref: "#/components/requestBodies/Reason"}
      responses:
        "200": {$ref: "#/components/responses/Acted"}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/jobs/{id}/release:
    parameters: [{$ref: "#/components/parameters/JobOrCluster"}]
    post:
      operationId: releaseJobs
      summary: Release a job or a cluster
      requestBody: {$ref: "#/components/requestBodies/Reason"}
      responses:
        "200": {$ref: "#/components/responses/Acted"}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/jobs/{id}/remove:
    parameters: [{$ref: "#/components/parameters/JobOrCluster"}]
    post:
      operationId: removeJobs
      summary: Remove a job or a cluster
      requestBody: {$ref: "#/components/requestBodies/Reason"}
      responses:
        "200": {$ref: "#/components/responses/Acted"}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/jobs/{id}/output:
    parameters: [{$ref: "#/components/parameters/Job"}]
    get:
      operationId: getOutput
      summary: Part of a job's standard output or error, from its workstation while it runs
      parameters:
        - {name: stream, in: query, schema: {enum: [stdout, stderr], default: stdout}}
        - name: offset
          in: query
          description: The first byte. Without it, the last `limit` bytes are given
          schema: {type: integer, minimum: 0}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1048576, default: 65536}}
      responses:
        "200":
          description: >
            The bytes as they are. There are none if the job has yet to write any. While a job is starting or ending,
            the answer may be 409
          headers:
            Gleaner-Next-Offset: {required: true, description: The offset to go on from, schema: {type: integer}}
          content: {text/plain: {}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/jobs/{id}/files:
    parameters: [{$ref: "#/components/parameters/Job"}]
    get:
      operationId: listFiles
      summary: The files in a job's initial folder, to which its output comes back
      parameters:
        - {name: folder, in: query, description: A folder beneath it to list instead, schema: {type: string}}
      responses:
        "200": {description: The files, content: {application/json: {schema: {$ref: "#/components/schemas/Files"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/jobs/{id}/files/{path}:
    parameters:
      - {$ref: "#/components/parameters/Job"}
      - name: path
        in: path
        required: true
        description: Beneath the job's initial folder. It may have slashes, but no symbolic link
        schema: {type: string}
    get:
      operationId: getFile
      summary: One whole file, of any size
      responses:
        "200": {description: Its bytes, content: {application/octet-stream: {}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/dags/{id}:
    parameters: [{$ref: "#/components/parameters/JobOrCluster"}]
    get:
      operationId: getDag
      summary: The graph of the DAG that this job manages, with each node's state
      responses:
        "200": {description: The DAG, content: {application/json: {schema: {$ref: "#/components/schemas/Dag"}}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/v1/machines:
    get:
      operationId: listMachines
      summary: The pool's workstations, by name
      responses:
        "200": {description: The pool, content: {application/json: {schema: {$ref: "#/components/schemas/Machines"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/activity:
    get:
      operationId: getActivity
      summary: The mean use of the pool in each step of time, as far back as this server has run
      parameters:
        - {name: seconds, in: query, description: How far back, schema: {type: integer, minimum: 1, maximum: 604800, default: 3600}}
        - {name: points, in: query, description: At most this many steps, schema: {type: integer, minimum: 1, maximum: 1000, default: 120}}
      responses:
        "200": {description: The steps, content: {application/json: {schema: {$ref: "#/components/schemas/Activity"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/usage:
    get:
      operationId: getUsage
      summary: Sums over this submit host's recorded runs
      parameters:
        - {name: by, in: query, schema: {enum: [user, group, machine, day], default: user}}
        - {name: since, in: query, description: The default is 30 days before `until`, schema: {type: integer, minimum: 0}}
        - {name: until, in: query, description: The default is now, schema: {type: integer, minimum: 0}}
      responses:
        "200": {description: The sums, content: {application/json: {schema: {$ref: "#/components/schemas/Usage"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/shares:
    get:
      operationId: listShares
      summary: Each user's part of the pool, and priority
      responses:
        "200": {description: The users, content: {application/json: {schema: {$ref: "#/components/schemas/Shares"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/events:
    get:
      operationId: watch
      summary: Changes as they happen, as server-sent events
      description: >
        `ready` comes first, and again whenever the server loses or regains a daemon: read afresh what you show.
        `jobs` and `machines` tell what has changed, each at most four times a second.
        The data of each is JSON, as ReadyEvent, JobsEvent and MachinesEvent describe.
        `ping` comes every 15 seconds. The stream ends when its token does.
      parameters:
        - {$ref: "#/components/parameters/Owner"}
        - {$ref: "#/components/parameters/Cluster"}
      responses:
        "200": {description: The stream, content: {text/event-stream: {}}}
        default: {$ref: "#/components/responses/Problem"}
  /metrics:
    get:
      operationId: getMetrics
      summary: Gauges in Prometheus's text format
      responses:
        "200": {description: The gauges, content: {text/plain: {}}}
        default: {$ref: "#/components/responses/Problem"}

components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: "From `gleaner web token`, or from signing in"}
  parameters:
    Job: {name: id, in: path, required: true, description: "As in 12.3", schema: {type: string}}
    JobOrCluster: {name: id, in: path, required: true, description: "As in 12.3, or 12", schema: {type: string}}
    Owner: {name: owner, in: query, description: Only this user's jobs, schema: {type: string}}
    Cluster: {name: cluster, in: query, description: Only this cluster's jobs, schema: {type: integer, minimum: 1}}
    Dags: {name: dags, in: query, description: Only jobs that manage DAGs, schema: {type: boolean, default: false}}
    Offset: {name: offset, in: query, schema: {type: integer, minimum: 0, default: 0}}
    Limit: {name: limit, in: query, schema: {type: integer, minimum: 0, maximum: 1000, default: 100}}
  requestBodies:
    Reason:
      content:
        application/json:
          schema: {type: object, additionalProperties: false, properties: {reason: {type: string}}}
  responses:
    Problem:
      description: >
        400 a bad request; 401 no valid token; 403 not this user's to do, or sent by another site; 404 no such thing;
        405 a method that the header Allow does not list; 409 not in the job's present state; 413 too large;
        415 not JSON; 421 an unknown Host; 422 a refused submission; 429 too much at once; 431 too many bytes of headers;
        503 a daemon is out of reach.
      content: {application/json: {schema: {$ref: "#/components/schemas/Problem"}}}
    Acted:
      description: At least one job is now as was asked
      content:
        application/json:
          schema:
            type: object
            required: [done, already, wrong_state]
            properties: {done: {type: integer}, already: {type: integer}, wrong_state: {type: integer}}

  schemas:
    Problem:
      type: object
      required: [cause, remedy, file, line]
      properties:
        cause: {type: string}
        remedy: {type: [string, "null"]}
        file: {type: [string, "null"], description: "Where the fault is. A submission's own text is `description`"}
        line: {type: [integer, "null"]}
    Server:
      type: object
      required: [version, routes]
      properties:
        version: {type: string}
        routes: {type: array, items: {type: string}, description: "As in GET /api/v1/jobs"}
    Session:
      type: object
      required: [user, expires, host]
      properties:
        user: {type: string}
        expires: {type: integer}
        host: {type: string, description: The submit host}
    SignedIn:
      type: object
      required: [token, user, expires]
      properties: {token: {type: string}, user: {type: string}, expires: {type: integer}}

    JobState: {enum: [idle, running, suspended, held, completed, removed]}
    Totals:
      type: object
      required: [idle, running, suspended, held, completed, removed]
      properties:
        idle: {type: integer}
        running: {type: integer}
        suspended: {type: integer}
        held: {type: integer}
        completed: {type: integer}
        removed: {type: integer}
    Job:
      type: object
      required: [id, owner, name, command, arguments, state, universe, submitted, since, machine, cpus, memory_mib, gpus,
                 starts, checkpoints, earlier_run_seconds, exit_code, exit_signal, hold_reason, dag, node, is_dag]
      properties:
        id: {type: string}
        owner: {type: string}
        name: {type: string, description: "Its batch name, or else its program's"}
        command: {type: string}
        arguments: {type: string, description: Cut short if long}
        state: {$ref: "#/components/schemas/JobState"}
        universe: {enum: [standard, vanilla, scheduler, java, parallel, local]}
        submitted: {type: integer}
        since: {type: integer, description: When it entered its state}
        machine: {type: [string, "null"], description: Where it runs now}
        cpus: {type: integer}
        memory_mib: {type: [integer, "null"]}
        gpus: {type: integer}
        starts: {type: integer}
        checkpoints: {type: integer}
        earlier_run_seconds: {type: integer, description: Of the runs that have ended}
        exit_code: {type: [integer, "null"]}
        exit_signal: {type: [integer, "null"]}
        hold_reason: {type: [string, "null"], description: Cut short if long}
        dag: {type: [integer, "null"], description: The cluster id of the DAG of which it is a node}
        node: {type: [string, "null"]}
        is_dag: {type: boolean, description: "Whether it manages a DAG, which /dags/{id} shows"}
    JobPage:
      type: object
      required: [jobs, total, totals]
      properties:
        jobs: {type: array, items: {$ref: "#/components/schemas/Job"}}
        total: {type: integer, description: The jobs that pass every filter}
        totals: {$ref: "#/components/schemas/Totals", description: The jobs that pass every filter but `state`}
    HistoryPage:
      type: object
      required: [jobs, more]
      properties:
        jobs: {type: array, items: {$ref: "#/components/schemas/Job"}}
        more: {type: boolean}
    JobDetail:
      type: object
      required: [job, in_queue, directory, waiting, runs, events, attributes]
      properties:
        job: {$ref: "#/components/schemas/Job"}
        in_queue: {type: boolean}
        directory: {type: string}
        waiting:
          description: Why it does not run, as condor_q -analyze says. Null unless it is idle, held or suspended
          type: [object, "null"]
          required: [reason, remedy, machines, clauses]
          properties:
            reason: {type: string}
            remedy: {type: [string, "null"]}
            machines:
              type: object
              required: [rejected_by_job, refusing, owner_present, serving_others, serving_submitter, available]
              additionalProperties: {type: integer}
            clauses:
              type: array
              items:
                type: object
                required: [expression, slots_matched]
                properties: {expression: {type: string}, slots_matched: {type: integer}}
        runs: {type: array, items: {$ref: "#/components/schemas/Run"}, description: Oldest first}
        events:
          type: array
          description: Its latest 1,000 events, oldest first, if it has a log that the caller can read
          items: {$ref: "#/components/schemas/LogEvent"}
        attributes: {type: object, additionalProperties: {type: string}, description: Its ad's expressions}
    Run:
      type: object
      required: [machine, machines, start, end, outcome, reason, from_checkpoint, kept_until, checkpoints, suspensions]
      properties:
        machine: {type: string, description: The first of `machines`}
        machines: {type: array, items: {type: string}, description: A parallel job has several}
        start: {type: integer}
        end: {type: [integer, "null"]}
        outcome: {enum: [running, exited, evicted, lost, failed, held, removed]}
        reason: {type: [string, "null"]}
        from_checkpoint: {type: boolean}
        kept_until: {type: integer, description: The work from its start to here was saved or finished}
        checkpoints: {type: array, items: {type: integer}, description: Their times. A long list is thinned}
        suspensions:
          type: array
          items: {type: object, required: [time, seconds], properties: {time: {type: integer}, seconds: {type: integer}}}
    LogEvent:
      type: object
      required: [time, code, kind, text]
      properties:
        time: {type: integer}
        code: {type: integer}
        kind: {enum: [submitted, started, checkpointed, evicted, terminated, removed, suspended, continued, held,
                      released, disconnected, reconnected, other]}
        text: {type: string}
    Submission:
      type: object
      additionalProperties: false
      required: [description]
      properties:
        description: {type: string, description: A submit file's text}
        directory:
          type: string
          description: An absolute folder to submit from. Without it, a new one is made in ~/gleaner-jobs
        files:
          type: array
          maxItems: 1000
          description: Written into that folder first. None may be there already
          items:
            type: object
            additionalProperties: false
            required: [name]
            oneOf: [{required: [text]}, {required: [base64]}]
            properties:
              name: {type: string, description: A relative path}
              text: {type: string}
              base64: {type: string}
              executable: {type: boolean, default: false}
    Submitted:
      type: object
      required: [clusters, directory, warnings]
      properties:
        clusters:
          type: array
          items: {type: object, required: [id, jobs], properties: {id: {type: integer}, jobs: {type: integer}}}
        directory: {type: string}
        warnings: {type: array, items: {$ref: "#/components/schemas/Problem"}}
    Files:
      type: object
      required: [files, more]
      properties:
        files:
          type: array
          items:
            type: object
            required: [name, is_folder, bytes, modified]
            properties:
              name: {type: string}
              is_folder: {type: boolean}
              bytes: {type: integer}
              modified: {type: integer}
        more: {type: boolean, description: Whether there are more than the 10,000 given}
    Dag:
      type: object
      required: [nodes, joins, edges]
      properties:
        nodes:
          type: array
          items:
            type: object
            required: [name, state, details, cluster, retries, is_subdag]
            properties:
              name: {type: string}
              state: {enum: [waiting, ready, pre, submitted, running, held, post, done, failed, futile]}
              cluster: {type: [integer, "null"], description: Of its latest jobs}
              details: {type: [string, "null"], description: Why it failed}
              retries: {type: integer}
              is_subdag: {type: boolean, description: Whether its job manages another DAG}
        joins:
          type: integer
          description: Points, numbered after the nodes, in which the edges from many parents to many children meet
        edges:
          type: array
          description: "[parent, child], as the numbers of nodes and joins, from 0"
          items: {type: array, items: {type: integer}, minItems: 2, maxItems: 2}

    Machine:
      type: object
      required: [name, state, owner_present, keyboard_idle_seconds, load, platform, can_checkpoint, cpus, cpus_used,
                 memory_mib, memory_mib_used, gpus, gpus_used, claims]
      properties:
        name: {type: string}
        state:
          enum: [owner, busy, idle, unavailable]
          description: Kept from jobs by its owner's presence; running jobs; free; or refusing jobs for another reason
        owner_present: {type: boolean}
        keyboard_idle_seconds: {type: [integer, "null"]}
        load: {type: [number, "null"]}
        platform: {type: string}
        can_checkpoint: {type: boolean}
        cpus: {type: integer}
        cpus_used: {type: integer}
        memory_mib: {type: integer}
        memory_mib_used: {type: integer}
        gpus: {type: integer}
        gpus_used: {type: integer}
        claims:
          type: array
          items:
            type: object
            required: [slot, user, job, activity, since, cpus]
            properties:
              slot: {type: string}
              user: {type: string}
              job: {type: [string, "null"], description: "Its id, if it is of this submit host"}
              activity: {type: string, description: "busy, suspended, retiring, vacating, killing or idle"}
              since: {type: integer}
              cpus: {type: integer}
    Cores:
      type: object
      description: Each core is counted once
      required: [busy, idle, owner, unavailable]
      properties: {busy: {type: number}, idle: {type: number}, owner: {type: number}, unavailable: {type: number}}
    Machines:
      type: object
      required: [machines, cores]
      properties:
        machines: {type: array, items: {$ref: "#/components/schemas/Machine"}}
        cores: {$ref: "#/components/schemas/Cores"}
    Activity:
      type: object
      required: [step_seconds, points]
      properties:
        step_seconds: {type: integer}
        points:
          type: array
          description: Oldest first. A step in which a daemon was never in reach is left out
          items:
            type: object
            required: [time, cores, jobs_idle, jobs_running]
            properties:
              time: {type: integer, description: The step's start}
              cores: {$ref: "#/components/schemas/Cores"}
              jobs_idle: {type: number}
              jobs_running: {type: number}
    Usage:
      type: object
      required: [since, until, rows]
      properties:
        since: {type: integer}
        until: {type: integer}
        rows:
          type: array
          items:
            type: object
            required: [key, core_seconds, kept_core_seconds, lost_core_seconds, gpu_seconds]
            properties:
              key: {type: string, description: "The user, group, machine or day (2026-01-31)"}
              core_seconds: {type: number, description: Cores held times the time}
              kept_core_seconds: {type: number, description: Of work that was finished or checkpointed}
              gpu_seconds: {type: number}
              lost_core_seconds: {type: number, description: Of work that had to be done again}
    Shares:
      type: object
      required: [users]
      properties:
        users:
          type: array
          items:
            type: object
            required: [user, cores, jobs_running, jobs_idle, jobs_held, priority, factor, fair_share]
            properties:
              user:
                type: string
                description: Cores charged to an accounting group are under GROUP.USER, and their jobs under the owner
              cores: {type: integer, description: Held now}
              jobs_running: {type: integer}
              jobs_idle: {type: integer}
              jobs_held: {type: integer}
              priority: {type: [number, "null"], description: Effective priority. Lower is better}
              factor: {type: [number, "null"]}
              fair_share:
                type: [number, "null"]
                description: From 0 to 1, among those who have or want cores. It goes by priority, and ignores quotas

    ReadyEvent:
      type: object
      required: [schedd, collector]
      properties:
        schedd: {type: boolean, description: Whether it is in reach}
        collector: {type: boolean}
    JobsEvent:
      type: object
      required: [changed, left, more, totals]
      properties:
        changed: {type: array, items: {$ref: "#/components/schemas/Job"}, description: New and changed jobs}
        left: {type: array, items: {$ref: "#/components/schemas/Job"}, description: Jobs as they left the queue}
        more: {type: boolean, description: Whether over 500 changed at once and some are left out}
        totals: {$ref: "#/components/schemas/Totals", description: "Of the whole queue"}
    MachinesEvent:
      type: object
      required: [changed, left, cores]
      properties:
        changed: {type: array, items: {$ref: "#/components/schemas/Machine"}}
        left: {type: array, items: {type: string}}
        cores: {$ref: "#/components/schemas/Cores"}
