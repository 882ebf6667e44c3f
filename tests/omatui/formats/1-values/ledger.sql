PRAGMA application_id = 1330463060;
PRAGMA user_version = 1;
PRAGMA foreign_keys = OFF;
BEGIN TRANSACTION;
CREATE TABLE episodes (
    run       INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    seq       INTEGER NOT NULL,
    signature TEXT NOT NULL,
    digest    TEXT NOT NULL,
    body      TEXT NOT NULL,
    UNIQUE (run, seq)
) STRICT;
CREATE TABLE events (
    run  INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    seq  INTEGER NOT NULL,
    -- Milliseconds since the Unix epoch.
    at   INTEGER NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (run, seq)
) STRICT, WITHOUT ROWID;
INSERT INTO "events" VALUES(1,1,1798625102551,'{"run_started":{}}');
INSERT INTO "events" VALUES(1,2,1798625102561,'{"task_started":{"task":0,"attempt":1}}');
INSERT INTO "events" VALUES(1,3,1798625102561,'{"task_started":{"task":1,"attempt":1}}');
INSERT INTO "events" VALUES(1,4,1798625102561,'{"task_started":{"task":2,"attempt":1}}');
INSERT INTO "events" VALUES(1,5,1798625102561,'{"effect_requested":{"effect":1,"request":{"task":0,"attempt":1,"lane":{"attempt":1},"step":1,"call":{"command":{"program":"echo prod"}},"safety":"none","idempotencyKey":"97d33988a540e03dc69b5ed70fe93b13"}}}');
INSERT INTO "events" VALUES(1,6,1798625102561,'{"effect_started":{"effect":1}}');
INSERT INTO "events" VALUES(1,7,1798625102561,'{"effect_requested":{"effect":2,"request":{"task":1,"attempt":1,"lane":{"attempt":1},"step":1,"call":{"command":{"program":"echo \"url=$TOKEN\"","env":{"TOKEN":{"file":"token"}}}},"safety":"none","idempotencyKey":"7d2a48fd4caae8f87ff933038ac05439"}}}');
INSERT INTO "events" VALUES(1,8,1798625102561,'{"effect_started":{"effect":2}}');
INSERT INTO "events" VALUES(1,9,1798625102561,'{"effect_requested":{"effect":3,"request":{"task":2,"attempt":1,"lane":{"attempt":1},"step":1,"call":{"command":{"program":"printf ''caf\\351''"}},"safety":"none","idempotencyKey":"118c4709def26ef9e524eb6f666f05af"}}}');
INSERT INTO "events" VALUES(1,10,1798625102561,'{"effect_started":{"effect":3}}');
INSERT INTO "events" VALUES(1,11,1798625102594,'{"effect_ended":{"effect":1,"ending":{"answered":{"exited":{"exitCode":0,"stdout":{"text":"prod\n"},"stderr":{"text":""}}}}}}');
INSERT INTO "events" VALUES(1,12,1798625102594,'{"task_settled":{"task":0,"outcome":{"succeeded":{"output":{"exitCode":0,"stderr":"","stdout":"prod\n"},"proof":{"version":1,"input":"sha256:6f3a92573175fd393dfe1bc3feeac3c9f1c618a2cb611b1d348406cf59767936","output":"sha256:d40a9aa98d61d248a73ed4c6f19541dc9f8eef8f7f10bcb733a8119f6e744696","delta":{}}}}}}');
INSERT INTO "events" VALUES(1,13,1798625102594,'{"task_started":{"task":3,"attempt":1}}');
INSERT INTO "events" VALUES(1,14,1798625102594,'{"effect_requested":{"effect":4,"request":{"task":3,"attempt":1,"lane":{"attempt":1},"step":1,"call":{"command":{"program":"echo $OMATUI_IDEMPOTENCY_KEY >> values.keys; echo \"$0 <$STAGE> $PRICE\" > got; test -e up","env":{"PRICE":"9.9","STAGE":"prod\n"}}},"safety":"once","notAppliedExitCodes":[1],"idempotencyKey":"1807eaf5b4ac12d40b1dd59558457fee"}}}');
INSERT INTO "events" VALUES(1,15,1798625102594,'{"effect_started":{"effect":4}}');
INSERT INTO "events" VALUES(1,16,1798625102614,'{"effect_ended":{"effect":3,"ending":{"answered":{"exited":{"exitCode":0,"stdout":{"text":"caf�"},"stderr":{"text":""}}}}}}');
INSERT INTO "events" VALUES(1,17,1798625102614,'{"task_settled":{"task":2,"outcome":{"succeeded":{"output":{"exitCode":0,"stderr":"","stdout":"caf�"},"proof":{"version":1,"input":"sha256:3928037f2dff920a2cb8d629ba683b3fa6f808aa0132ce5ce75dc90ccf4097e6","output":"sha256:44361dae0376030bb2dff2805323d904d6b606ad36d440833c1331a848413018","delta":{}}}}}}');
INSERT INTO "events" VALUES(1,18,1798625102619,'{"effect_ended":{"effect":2,"ending":{"answered":{"exited":{"exitCode":0,"stdout":{"text":"url=[REDACTED]\n"},"stderr":{"text":""}}}}}}');
INSERT INTO "events" VALUES(1,19,1798625102619,'{"task_settled":{"task":1,"outcome":{"succeeded":{"output":{"exitCode":0,"stderr":"","stdout":"url=[REDACTED]\n"},"proof":{"version":1,"input":"sha256:df1d8194a06101a773a957a7bb3a2a1e8e11c7bb38601186f612d44a8fa71da7","output":"sha256:3096b9685f67a8a57fb3530a19a8f6f2d8a39d435609f59ba0ca50e09e383d38","delta":{}}}}}}');
INSERT INTO "events" VALUES(1,20,1798625102628,'{"effect_ended":{"effect":4,"ending":{"answered":{"exited":{"exitCode":1,"stdout":{"text":""},"stderr":{"text":""}}}}}}');
INSERT INTO "events" VALUES(1,21,1798625102628,'{"task_settled":{"task":3,"outcome":{"failed":{"kind":"exit","message":"exited 1","exitCode":1}}}}');
INSERT INTO "events" VALUES(1,22,1798625102628,'{"task_settled":{"task":4,"outcome":{"skipped":{"cause":"upstream_failed"}}}}');
INSERT INTO "events" VALUES(1,23,1798625102628,'{"task_settled":{"task":5,"outcome":{"skipped":{"cause":"upstream_failed"}}}}');
INSERT INTO "events" VALUES(1,24,1798625102628,'{"run_finished":{"status":"failed","output":null,"error":"task `pay` failed: exited 1"}}');
CREATE TABLE headers (
    run  INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    plan TEXT NOT NULL REFERENCES plans,
    body TEXT NOT NULL
) STRICT;
INSERT INTO "headers" VALUES(1,'sha256:c8d620076f7591d15d4f461b85bf8b7a5d592de45b7e8df3019cb3e935078408','{"id":"38bw991h","kind":"run","lineage":"26e27f44fc4e1b3304615888529e2d03","traceId":"26e27f44fc4e1b3304615888529e2d03","createdAt":1798625102551,"signed":{"actor":"tester"},"file":"@WORKSPACE@/values.yaml","workspace":"@WORKSPACE@"}');
CREATE TABLE plans (digest TEXT PRIMARY KEY, body TEXT NOT NULL) STRICT;
INSERT INTO "plans" VALUES('sha256:c8d620076f7591d15d4f461b85bf8b7a5d592de45b7e8df3019cb3e935078408','{"name":"values","inputs":{"price":9.9},"runtime":{"budgets":{},"pricing":{}},"scheduling":{"strategy":"dependency-first","weights":{"fit":0.7,"load":0.3}},"policy":{"approval":"never","nonInteractive":"pause","network":{}},"compensation":{"onFailure":"manual","approval":"policy"},"recovery":{"mode":"fixed"},"tools":{},"tasks":[{"id":"stage","work":{"command":{"program":"echo prod","safety":"none"}},"vars":{"rate":1.5}},{"id":"leak","work":{"command":{"program":"echo \"url=$TOKEN\"","env":{"TOKEN":{"file":"token"}},"safety":"none"}}},{"id":"latin","work":{"command":{"program":"printf ''caf\\351''","safety":"none"}}},{"id":"pay","needs":[0],"work":{"command":{"program":"echo $OMATUI_IDEMPOTENCY_KEY >> values.keys; echo \"$0 <$STAGE> $PRICE\" > got; test -e up","env":{"PRICE":"${{ inputs.price }}","STAGE":"${{ tasks.stage.output.stdout }}"},"safety":"once","notAppliedExitCodes":[1]}}},{"id":"keep","needs":[3,1],"work":{"builtin":["write",{"content":"${{ tasks.leak.output.stdout }}","path":"out"}]}},{"id":"show","needs":[3,2],"work":{"command":{"program":["echo","${{ tasks.latin.output.stdout }}"],"safety":"none"}}}]}');
CREATE TABLE runs (
    key       INTEGER PRIMARY KEY AUTOINCREMENT,
    id        TEXT NOT NULL UNIQUE,
    lineage   TEXT NOT NULL,
    source    TEXT,
    -- The number of its last event.
    seq       INTEGER NOT NULL,
    summary   TEXT NOT NULL,
    finished  INTEGER NOT NULL,
    -- It needs a person, or is running and so may have been interrupted.
    open      INTEGER NOT NULL,
    dismissed INTEGER NOT NULL DEFAULT 0,
    -- Only its mutations are left, for the effect guard of its lineage.
    deleted   INTEGER NOT NULL DEFAULT 0
) STRICT;
INSERT INTO "runs" VALUES(1,'38bw991h','26e27f44fc4e1b3304615888529e2d03',NULL,24,'{"id":"38bw991h","name":"values","kind":"run","lineage":"26e27f44fc4e1b3304615888529e2d03","status":"failed","counts":{"total":6,"running":0,"waiting":0,"succeeded":3,"failed":1,"skipped":2,"cancelled":0,"reused":0,"fresh":6},"createdAt":1798625102551,"updatedAt":1798625102628,"endedAt":1798625102628,"attention":{"need":"repair","task":"pay","text":"pay exited 1"}}',1,1,0,0);
CREATE INDEX runs_by_lineage ON runs (lineage);
CREATE INDEX runs_by_source ON runs (source) WHERE source IS NOT NULL;
CREATE INDEX open_runs ON runs (key) WHERE open AND NOT dismissed AND NOT deleted;
CREATE INDEX headers_by_plan ON headers (plan);
CREATE INDEX episodes_by_signature ON episodes (signature);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('runs',1);
COMMIT;
