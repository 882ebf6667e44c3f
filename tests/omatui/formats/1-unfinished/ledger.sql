PRAGMA journal_mode = wal;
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
INSERT INTO "events" VALUES(1,1,1798600704588,'{"run_started":{}}');
INSERT INTO "events" VALUES(1,2,1798600704594,'{"task_started":{"task":0,"attempt":1}}');
INSERT INTO "events" VALUES(1,3,1798600704594,'{"effect_requested":{"effect":1,"request":{"task":0,"attempt":1,"lane":{"attempt":1},"step":1,"call":{"command":{"program":"echo $OMATUI_IDEMPOTENCY_KEY >> paused.keys; test -e up"}},"safety":"once","idempotencyKey":"d7d51469d9bad6718a8a18b3ac2b335d"}}}');
INSERT INTO "events" VALUES(1,4,1798600704594,'{"effect_started":{"effect":1}}');
INSERT INTO "events" VALUES(1,5,1798600704598,'{"effect_ended":{"effect":1,"ending":{"answered":{"exited":{"exitCode":1,"stdout":{"text":""},"stderr":{"text":""}}}}}}');
INSERT INTO "events" VALUES(1,6,1798600704598,'{"task_blocked":{"task":0,"on":{"effect":1}}}');
INSERT INTO "events" VALUES(1,7,1798600704598,'{"run_paused":{}}');
INSERT INTO "events" VALUES(2,1,1798600704619,'{"run_started":{}}');
INSERT INTO "events" VALUES(2,2,1798600704623,'{"task_started":{"task":0,"attempt":1}}');
INSERT INTO "events" VALUES(2,3,1798600704623,'{"effect_requested":{"effect":1,"request":{"task":0,"attempt":1,"lane":{"attempt":1},"step":1,"call":{"command":{"program":"echo $OMATUI_IDEMPOTENCY_KEY >> interrupted.keys; test -e up || kill -9 $PPID"}},"safety":"once","idempotencyKey":"2d19fe06e9975494faf4b35d15d6178a"}}}');
INSERT INTO "events" VALUES(2,4,1798600704623,'{"effect_started":{"effect":1}}');
INSERT INTO "events" VALUES(3,1,1798600704647,'{"run_started":{}}');
INSERT INTO "events" VALUES(3,2,1798600704650,'{"task_started":{"task":0,"attempt":1}}');
INSERT INTO "events" VALUES(3,3,1798600704650,'{"task_started":{"task":1,"attempt":1}}');
INSERT INTO "events" VALUES(3,4,1798600704650,'{"effect_requested":{"effect":1,"request":{"task":0,"attempt":1,"lane":{"attempt":1},"step":1,"call":{"command":{"program":"echo $WHO >> failed.bank","env":{"WHO":"acme"}}},"safety":"once","idempotencyKey":"d3fa102abad326301c0adbf5eba7643d"}}}');
INSERT INTO "events" VALUES(3,5,1798600704650,'{"effect_started":{"effect":1}}');
INSERT INTO "events" VALUES(3,6,1798600704650,'{"effect_requested":{"effect":2,"request":{"task":1,"attempt":1,"lane":{"attempt":1},"step":1,"call":{"command":{"program":"echo $WHO >> failed.bank","env":{"WHO":"bolt"}}},"safety":"once","idempotencyKey":"edd2f66d7c01117a04028329c6da9031"}}}');
INSERT INTO "events" VALUES(3,7,1798600704650,'{"effect_started":{"effect":2}}');
INSERT INTO "events" VALUES(3,8,1798600704655,'{"effect_ended":{"effect":2,"ending":{"answered":{"exited":{"exitCode":0,"stdout":{"text":""},"stderr":{"text":""}}}}}}');
INSERT INTO "events" VALUES(3,9,1798600704655,'{"task_settled":{"task":1,"outcome":{"succeeded":{"output":{"exitCode":0,"stderr":"","stdout":""},"proof":{"version":1,"input":"sha256:85ae350300bb89e223662d1c5a418d4b03fd6f5ba6870e33a5f53f5894d2f882","output":"sha256:f02440ed647c7dcd10d3cbcdc1bedc62437f1e755c7ab72970ee06526daab04e","delta":{}}}}}}');
INSERT INTO "events" VALUES(3,10,1798600704657,'{"effect_ended":{"effect":1,"ending":{"answered":{"exited":{"exitCode":0,"stdout":{"text":""},"stderr":{"text":""}}}}}}');
INSERT INTO "events" VALUES(3,11,1798600704657,'{"task_settled":{"task":0,"outcome":{"succeeded":{"output":{"exitCode":0,"stderr":"","stdout":""},"proof":{"version":1,"input":"sha256:12ac131dd5338a6704df9bbdf43037750e3c4ac684f06f0caa19cb5be9983035","output":"sha256:f02440ed647c7dcd10d3cbcdc1bedc62437f1e755c7ab72970ee06526daab04e","delta":{}}}}}}');
INSERT INTO "events" VALUES(3,12,1798600704657,'{"task_started":{"task":2,"attempt":1}}');
INSERT INTO "events" VALUES(3,13,1798600704657,'{"task_settled":{"task":2,"outcome":{"succeeded":{"output":{"items":[{"error":null,"index":0,"output":{"exitCode":0,"stderr":"","stdout":""},"state":"succeeded","taskId":"pay--0000-6762e94bef7d"},{"error":null,"index":1,"output":{"exitCode":0,"stderr":"","stdout":""},"state":"succeeded","taskId":"pay--0001-3502f8411e54"}]},"proof":{"version":1,"input":"sha256:19c536a341875a91c769437b6c7c9264c1cf7f0f71ed27df5cc1710d50884a41","output":"sha256:dfe34df1ebfc269fd65880f83e7c3b25d423afb17a6233df974a604aaf9e6774","delta":{}}}}}}');
INSERT INTO "events" VALUES(3,14,1798600704657,'{"task_started":{"task":3,"attempt":1}}');
INSERT INTO "events" VALUES(3,15,1798600704657,'{"effect_requested":{"effect":3,"request":{"task":3,"attempt":1,"lane":{"attempt":1},"step":1,"call":{"command":{"program":"echo $OMATUI_IDEMPOTENCY_KEY >> failed.keys; test -e up"}},"safety":"undeclared","idempotencyKey":"09221631a9576ce7fb679ab3224c99c2"}}}');
INSERT INTO "events" VALUES(3,16,1798600704657,'{"effect_started":{"effect":3}}');
INSERT INTO "events" VALUES(3,17,1798600704660,'{"effect_ended":{"effect":3,"ending":{"answered":{"exited":{"exitCode":1,"stdout":{"text":""},"stderr":{"text":""}}}}}}');
INSERT INTO "events" VALUES(3,18,1798600704660,'{"task_settled":{"task":3,"outcome":{"failed":{"kind":"exit","message":"exited 1","exitCode":1}}}}');
INSERT INTO "events" VALUES(3,19,1798600704660,'{"run_finished":{"status":"failed","output":null,"error":"task `ship` failed: exited 1"}}');
INSERT INTO "events" VALUES(4,1,1798600704681,'{"run_started":{}}');
INSERT INTO "events" VALUES(4,2,1798600704685,'{"task_started":{"task":0,"attempt":1}}');
INSERT INTO "events" VALUES(4,3,1798600704685,'{"effect_requested":{"effect":1,"request":{"task":0,"attempt":1,"lane":{"attempt":1},"step":1,"call":{"command":{"program":"echo paid >> undone.bank"}},"safety":"once","idempotencyKey":"0238bf67253cc0758870612439b71ffb"}}}');
INSERT INTO "events" VALUES(4,4,1798600704685,'{"effect_started":{"effect":1}}');
INSERT INTO "events" VALUES(4,5,1798600704689,'{"effect_ended":{"effect":1,"ending":{"answered":{"exited":{"exitCode":0,"stdout":{"text":""},"stderr":{"text":""}}}}}}');
INSERT INTO "events" VALUES(4,6,1798600704689,'{"task_settled":{"task":0,"outcome":{"succeeded":{"output":{"exitCode":0,"stderr":"","stdout":""},"proof":{"version":1,"input":"sha256:737f7c7e475f22e327a10c031e34e1a2bcb066b8520ddccf272851bb6f3e91b1","output":"sha256:f02440ed647c7dcd10d3cbcdc1bedc62437f1e755c7ab72970ee06526daab04e","delta":{}}}}}}');
INSERT INTO "events" VALUES(4,7,1798600704689,'{"task_started":{"task":1,"attempt":1}}');
INSERT INTO "events" VALUES(4,8,1798600704689,'{"effect_requested":{"effect":2,"request":{"task":1,"attempt":1,"lane":{"attempt":1},"step":1,"call":{"command":{"program":"test -e up"}},"safety":"undeclared","idempotencyKey":"c0f2c7e15724104a95e0e6ce4b82e083"}}}');
INSERT INTO "events" VALUES(4,9,1798600704689,'{"effect_started":{"effect":2}}');
INSERT INTO "events" VALUES(4,10,1798600704693,'{"effect_ended":{"effect":2,"ending":{"answered":{"exited":{"exitCode":1,"stdout":{"text":""},"stderr":{"text":""}}}}}}');
INSERT INTO "events" VALUES(4,11,1798600704693,'{"task_settled":{"task":1,"outcome":{"failed":{"kind":"exit","message":"exited 1","exitCode":1}}}}');
INSERT INTO "events" VALUES(4,12,1798600704693,'{"run_finished":{"status":"failed","output":null,"error":"task `ship` failed: exited 1"}}');
INSERT INTO "events" VALUES(5,1,1798600704716,'{"run_started":{}}');
INSERT INTO "events" VALUES(5,2,1798600704720,'{"task_started":{"task":0,"attempt":1}}');
INSERT INTO "events" VALUES(5,3,1798600704720,'{"effect_requested":{"effect":1,"request":{"task":0,"attempt":1,"lane":{"attempt":1},"step":1,"call":{"command":{"program":"echo refunded >> undone.bank; exit 1"}},"safety":"undeclared","idempotencyKey":"faaea936c32707f6441e2340da85198c"}}}');
INSERT INTO "events" VALUES(5,4,1798600704720,'{"effect_started":{"effect":1}}');
INSERT INTO "events" VALUES(5,5,1798600704724,'{"effect_ended":{"effect":1,"ending":{"answered":{"exited":{"exitCode":1,"stdout":{"text":""},"stderr":{"text":""}}}}}}');
INSERT INTO "events" VALUES(5,6,1798600704724,'{"task_settled":{"task":0,"outcome":{"failed":{"kind":"exit","message":"exited 1","exitCode":1}}}}');
INSERT INTO "events" VALUES(5,7,1798600704724,'{"run_finished":{"status":"failed","output":null,"error":"task `compensate--pay` failed: exited 1"}}');
INSERT INTO "events" VALUES(6,1,1798600704748,'{"run_started":{}}');
INSERT INTO "events" VALUES(6,2,1798600704751,'{"task_started":{"task":0,"attempt":1}}');
INSERT INTO "events" VALUES(6,3,1798600704751,'{"effect_requested":{"effect":1,"request":{"task":0,"attempt":1,"lane":{"attempt":1},"step":1,"call":{"command":{"program":"test -e checked"}},"safety":"none","idempotencyKey":"4f1ce5fb7c4ea522ca790f3fe4c6fc8c"}}}');
INSERT INTO "events" VALUES(6,4,1798600704751,'{"effect_started":{"effect":1}}');
INSERT INTO "events" VALUES(6,5,1798600704755,'{"effect_ended":{"effect":1,"ending":{"answered":{"exited":{"exitCode":1,"stdout":{"text":""},"stderr":{"text":""}}}}}}');
INSERT INTO "events" VALUES(6,6,1798600704755,'{"task_settled":{"task":0,"outcome":{"failed":{"kind":"exit","message":"exited 1","exitCode":1}}}}');
INSERT INTO "events" VALUES(6,7,1798600704755,'{"task_settled":{"task":1,"outcome":{"skipped":{"cause":"upstream_failed"}}}}');
INSERT INTO "events" VALUES(6,8,1798600704755,'{"run_finished":{"status":"failed","output":null,"error":"task `check` failed: exited 1"}}');
INSERT INTO "events" VALUES(7,1,1798600704781,'{"run_started":{}}');
INSERT INTO "events" VALUES(7,2,1798600704786,'{"task_started":{"task":0,"attempt":1}}');
INSERT INTO "events" VALUES(7,3,1798600704786,'{"effect_requested":{"effect":1,"request":{"task":0,"attempt":1,"lane":{"attempt":1},"step":1,"call":{"command":{"program":"test -e checked"}},"safety":"none","idempotencyKey":"863a506ac49b73597f7339aee96f31da"}}}');
INSERT INTO "events" VALUES(7,4,1798600704786,'{"effect_started":{"effect":1}}');
INSERT INTO "events" VALUES(7,5,1798600704791,'{"effect_ended":{"effect":1,"ending":{"answered":{"exited":{"exitCode":0,"stdout":{"text":""},"stderr":{"text":""}}}}}}');
INSERT INTO "events" VALUES(7,6,1798600704791,'{"task_settled":{"task":0,"outcome":{"succeeded":{"output":{"exitCode":0,"stderr":"","stdout":""},"proof":{"version":1,"input":"sha256:5333274dae89fc1ad7f8e784d4f3851b146f35ffceed81b550228a430e75edef","output":"sha256:f02440ed647c7dcd10d3cbcdc1bedc62437f1e755c7ab72970ee06526daab04e","delta":{}}}}}}');
INSERT INTO "events" VALUES(7,7,1798600704791,'{"task_started":{"task":1,"attempt":1}}');
INSERT INTO "events" VALUES(7,8,1798600704791,'{"effect_requested":{"effect":2,"request":{"task":1,"attempt":1,"lane":{"attempt":1},"step":1,"call":{"command":{"program":"echo paid >> overtaken.bank"}},"safety":"once","idempotencyKey":"5245cb13626676d98902f6ca1029e8b3"}}}');
INSERT INTO "events" VALUES(7,9,1798600704791,'{"effect_started":{"effect":2}}');
INSERT INTO "events" VALUES(7,10,1798600704795,'{"effect_ended":{"effect":2,"ending":{"answered":{"exited":{"exitCode":0,"stdout":{"text":""},"stderr":{"text":""}}}}}}');
INSERT INTO "events" VALUES(7,11,1798600704795,'{"task_settled":{"task":1,"outcome":{"succeeded":{"output":{"exitCode":0,"stderr":"","stdout":""},"proof":{"version":1,"input":"sha256:7bea7f198961ede464355c22cca646508b7fb8eb3f419c14959ab6cd9cf64f2a","output":"sha256:f02440ed647c7dcd10d3cbcdc1bedc62437f1e755c7ab72970ee06526daab04e","delta":{}}}}}}');
INSERT INTO "events" VALUES(7,12,1798600704795,'{"run_finished":{"status":"succeeded","output":{"check":{"exitCode":0,"stderr":"","stdout":""},"pay":{"exitCode":0,"stderr":"","stdout":""}},"error":null}}');
CREATE TABLE headers (
    run  INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    plan TEXT NOT NULL REFERENCES plans,
    body TEXT NOT NULL
) STRICT;
INSERT INTO "headers" VALUES(1,'sha256:11399b952749d8975da9a35188f8d1e6456f109af6c58cb040e22884d18d6495','{"id":"qknrz40k","kind":"run","lineage":"b61f229f09541d74db140d9809fc5677","traceId":"b61f229f09541d74db140d9809fc5677","createdAt":1798600704588,"signed":{"actor":"tester"},"file":"@WORKSPACE@/paused.yaml","workspace":"@WORKSPACE@"}');
INSERT INTO "headers" VALUES(2,'sha256:2c4c0c8ae59429299fe7fcbc38b24e02564099c9e39759848a945d258dd0e31a','{"id":"w0wvfhcm","kind":"run","lineage":"b6fed2745be8118ef35056a322fdf01c","traceId":"b6fed2745be8118ef35056a322fdf01c","createdAt":1798600704619,"signed":{"actor":"tester"},"file":"@WORKSPACE@/interrupted.yaml","workspace":"@WORKSPACE@"}');
INSERT INTO "headers" VALUES(3,'sha256:e15546832b2e427062f823ccf4c17a52a0fc60ce1b82c5d982872ef3dfbc8aa5','{"id":"3p0xhrkc","kind":"run","lineage":"86e93eeec96cf0eb547ae364f11e82c3","traceId":"86e93eeec96cf0eb547ae364f11e82c3","createdAt":1798600704647,"signed":{"actor":"tester"},"file":"@WORKSPACE@/failed.yaml","workspace":"@WORKSPACE@"}');
INSERT INTO "headers" VALUES(4,'sha256:fb0ffa9469c47bfcd30fc774c5b64b2dbe51a370e68ac13183d30eca7e076407','{"id":"e5d7k8ea","kind":"run","lineage":"b33bcd4445d17a6c80e998539133b4ae","traceId":"b33bcd4445d17a6c80e998539133b4ae","createdAt":1798600704681,"signed":{"actor":"tester"},"file":"@WORKSPACE@/undone.yaml","workspace":"@WORKSPACE@"}');
INSERT INTO "headers" VALUES(5,'sha256:c33ac4a3eb3df0b7d10171d2816ee00afb3a63a5f55b8303dd16449980289e49','{"id":"tsh4qxa2","kind":"compensation","source":"e5d7k8ea","lineage":"b33bcd4445d17a6c80e998539133b4ae","traceId":"6d5d46b637f8bb5efc6c9a12bb72473a","createdAt":1798600704716,"signed":{"actor":"tester"},"file":"@WORKSPACE@/undone.yaml","workspace":"@WORKSPACE@","undoes":{"compensate--pay":["e5d7k8ea-e1"]}}');
INSERT INTO "headers" VALUES(6,'sha256:c15b0571f8ef4df5c4272ebc2d750640a6b47a492785abcf6d33e51a0cf05fc8','{"id":"qjvvnz6s","kind":"run","lineage":"dd40fe7901e2e274d95e74c9bf5dee57","traceId":"dd40fe7901e2e274d95e74c9bf5dee57","createdAt":1798600704748,"signed":{"actor":"tester"},"file":"@WORKSPACE@/overtaken.yaml","workspace":"@WORKSPACE@"}');
INSERT INTO "headers" VALUES(7,'sha256:c15b0571f8ef4df5c4272ebc2d750640a6b47a492785abcf6d33e51a0cf05fc8','{"id":"ab81d0e6","kind":"run","lineage":"1932d3053ee2039a8978d53380d0a16a","traceId":"1932d3053ee2039a8978d53380d0a16a","createdAt":1798600704781,"signed":{"actor":"tester"},"file":"@WORKSPACE@/overtaken.yaml","workspace":"@WORKSPACE@"}');
CREATE TABLE plans (digest TEXT PRIMARY KEY, body TEXT NOT NULL) STRICT;
INSERT INTO "plans" VALUES('sha256:11399b952749d8975da9a35188f8d1e6456f109af6c58cb040e22884d18d6495','{"name":"paused","runtime":{"budgets":{},"pricing":{}},"scheduling":{"strategy":"dependency-first","weights":{"fit":0.7,"load":0.3}},"policy":{"approval":"never","nonInteractive":"pause","network":{}},"compensation":{"onFailure":"manual","approval":"policy"},"recovery":{"mode":"fixed"},"tools":{},"tasks":[{"id":"pay","work":{"command":{"program":"echo $OMATUI_IDEMPOTENCY_KEY >> paused.keys; test -e up","safety":"once"}}}]}');
INSERT INTO "plans" VALUES('sha256:2c4c0c8ae59429299fe7fcbc38b24e02564099c9e39759848a945d258dd0e31a','{"name":"interrupted","runtime":{"budgets":{},"pricing":{}},"scheduling":{"strategy":"dependency-first","weights":{"fit":0.7,"load":0.3}},"policy":{"approval":"never","nonInteractive":"pause","network":{}},"compensation":{"onFailure":"manual","approval":"policy"},"recovery":{"mode":"fixed"},"tools":{},"tasks":[{"id":"pay","work":{"command":{"program":"echo $OMATUI_IDEMPOTENCY_KEY >> interrupted.keys; test -e up || kill -9 $PPID","safety":"once"}}}]}');
INSERT INTO "plans" VALUES('sha256:e15546832b2e427062f823ccf4c17a52a0fc60ce1b82c5d982872ef3dfbc8aa5','{"name":"failed","inputs":{"customers":["acme","bolt"]},"runtime":{"budgets":{},"pricing":{}},"scheduling":{"strategy":"dependency-first","weights":{"fit":0.7,"load":0.3}},"policy":{"approval":"never","nonInteractive":"pause","network":{}},"compensation":{"onFailure":"manual","approval":"policy"},"recovery":{"mode":"fixed"},"tools":{},"tasks":[{"id":"pay--0000-6762e94bef7d","work":{"command":{"program":"echo $WHO >> failed.bank","env":{"WHO":"${{ vars.item }}"},"safety":"once"}},"bindings":{"foreachIndex":0,"item":"acme"},"origin":{"parent":"pay","label":"acme","identity":"pay[acme]#0c3a71b15f00"}},{"id":"pay--0001-3502f8411e54","work":{"command":{"program":"echo $WHO >> failed.bank","env":{"WHO":"${{ vars.item }}"},"safety":"once"}},"bindings":{"foreachIndex":1,"item":"bolt"},"origin":{"parent":"pay","label":"bolt","identity":"pay[bolt]#c8befbeb3721"}},{"id":"pay","needs":[0,1],"work":"gather","trigger":"none-failed"},{"id":"ship","needs":[2],"work":{"command":{"program":"echo $OMATUI_IDEMPOTENCY_KEY >> failed.keys; test -e up","safety":"undeclared"}}}]}');
INSERT INTO "plans" VALUES('sha256:fb0ffa9469c47bfcd30fc774c5b64b2dbe51a370e68ac13183d30eca7e076407','{"name":"undone","runtime":{"budgets":{},"pricing":{}},"scheduling":{"strategy":"dependency-first","weights":{"fit":0.7,"load":0.3}},"policy":{"approval":"never","nonInteractive":"pause","network":{}},"compensation":{"onFailure":"manual","approval":"policy"},"recovery":{"mode":"fixed"},"tools":{},"tasks":[{"id":"pay","work":{"command":{"program":"echo paid >> undone.bank","safety":"once"}},"undo":{"work":{"command":{"program":"echo refunded >> undone.bank; exit 1","safety":"undeclared"}}}},{"id":"ship","needs":[0],"work":{"command":{"program":"test -e up","safety":"undeclared"}}}]}');
INSERT INTO "plans" VALUES('sha256:c33ac4a3eb3df0b7d10171d2816ee00afb3a63a5f55b8303dd16449980289e49','{"name":"undone","runtime":{"budgets":{},"pricing":{}},"scheduling":{"strategy":"dependency-first","weights":{"fit":0.7,"load":0.3}},"policy":{"approval":"never","nonInteractive":"pause","network":{}},"compensation":{"onFailure":"manual","approval":"policy"},"recovery":{"mode":"fixed"},"tools":{},"tasks":[{"id":"compensate--pay","work":{"command":{"program":"echo refunded >> undone.bank; exit 1","safety":"undeclared"}}}]}');
INSERT INTO "plans" VALUES('sha256:c15b0571f8ef4df5c4272ebc2d750640a6b47a492785abcf6d33e51a0cf05fc8','{"name":"overtaken","runtime":{"budgets":{},"pricing":{}},"scheduling":{"strategy":"dependency-first","weights":{"fit":0.7,"load":0.3}},"policy":{"approval":"never","nonInteractive":"pause","network":{}},"compensation":{"onFailure":"manual","approval":"policy"},"recovery":{"mode":"fixed"},"tools":{},"tasks":[{"id":"check","work":{"command":{"program":"test -e checked","safety":"none"}}},{"id":"pay","needs":[0],"work":{"command":{"program":"echo paid >> overtaken.bank","safety":"once"}}}]}');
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
INSERT INTO "runs" VALUES(1,'qknrz40k','b61f229f09541d74db140d9809fc5677',NULL,7,'{"id":"qknrz40k","name":"paused","kind":"run","lineage":"b61f229f09541d74db140d9809fc5677","status":"paused","counts":{"total":1,"running":0,"waiting":1,"succeeded":0,"failed":0,"skipped":0,"cancelled":0,"reused":0,"fresh":1},"createdAt":1798600704588,"updatedAt":1798600704598,"attention":{"need":"reconcile","task":"pay","text":"pay may or may not have happened"}}',0,1,0,0);
INSERT INTO "runs" VALUES(2,'w0wvfhcm','b6fed2745be8118ef35056a322fdf01c',NULL,4,'{"id":"w0wvfhcm","name":"interrupted","kind":"run","lineage":"b6fed2745be8118ef35056a322fdf01c","status":"running","counts":{"total":1,"running":1,"waiting":0,"succeeded":0,"failed":0,"skipped":0,"cancelled":0,"reused":0,"fresh":1},"createdAt":1798600704619,"updatedAt":1798600704623,"ifInterrupted":{"need":"reconcile","task":"pay","text":"pay may or may not have happened"}}',0,1,0,0);
INSERT INTO "runs" VALUES(3,'3p0xhrkc','86e93eeec96cf0eb547ae364f11e82c3',NULL,19,'{"id":"3p0xhrkc","name":"failed","kind":"run","lineage":"86e93eeec96cf0eb547ae364f11e82c3","status":"failed","counts":{"total":4,"running":0,"waiting":0,"succeeded":3,"failed":1,"skipped":0,"cancelled":0,"reused":0,"fresh":4},"createdAt":1798600704647,"updatedAt":1798600704660,"endedAt":1798600704660,"attention":{"need":"repair","task":"ship","text":"ship exited 1"}}',1,1,0,0);
INSERT INTO "runs" VALUES(4,'e5d7k8ea','b33bcd4445d17a6c80e998539133b4ae',NULL,12,'{"id":"e5d7k8ea","name":"undone","kind":"run","lineage":"b33bcd4445d17a6c80e998539133b4ae","status":"failed","counts":{"total":2,"running":0,"waiting":0,"succeeded":1,"failed":1,"skipped":0,"cancelled":0,"reused":0,"fresh":2},"createdAt":1798600704681,"updatedAt":1798600704693,"endedAt":1798600704693,"attention":{"need":"repair","task":"ship","text":"ship exited 1"}}',1,1,0,0);
INSERT INTO "runs" VALUES(5,'tsh4qxa2','b33bcd4445d17a6c80e998539133b4ae','e5d7k8ea',7,'{"id":"tsh4qxa2","name":"undone","kind":"compensation","source":"e5d7k8ea","lineage":"b33bcd4445d17a6c80e998539133b4ae","status":"failed","counts":{"total":1,"running":0,"waiting":0,"succeeded":0,"failed":1,"skipped":0,"cancelled":0,"reused":0,"fresh":1},"createdAt":1798600704716,"updatedAt":1798600704724,"endedAt":1798600704724,"attention":{"need":"repair","task":"compensate--pay","text":"compensate--pay exited 1"}}',1,1,0,0);
INSERT INTO "runs" VALUES(6,'qjvvnz6s','dd40fe7901e2e274d95e74c9bf5dee57',NULL,8,'{"id":"qjvvnz6s","name":"overtaken","kind":"run","lineage":"dd40fe7901e2e274d95e74c9bf5dee57","status":"failed","counts":{"total":2,"running":0,"waiting":0,"succeeded":0,"failed":1,"skipped":1,"cancelled":0,"reused":0,"fresh":2},"createdAt":1798600704748,"updatedAt":1798600704755,"endedAt":1798600704755,"attention":{"need":"repair","task":"check","text":"check exited 1"}}',1,1,0,0);
INSERT INTO "runs" VALUES(7,'ab81d0e6','1932d3053ee2039a8978d53380d0a16a',NULL,12,'{"id":"ab81d0e6","name":"overtaken","kind":"run","lineage":"1932d3053ee2039a8978d53380d0a16a","status":"succeeded","counts":{"total":2,"running":0,"waiting":0,"succeeded":2,"failed":0,"skipped":0,"cancelled":0,"reused":0,"fresh":2},"createdAt":1798600704781,"updatedAt":1798600704795,"endedAt":1798600704795}',1,0,0,0);
CREATE INDEX runs_by_lineage ON runs (lineage);
CREATE INDEX runs_by_source ON runs (source) WHERE source IS NOT NULL;
CREATE INDEX open_runs ON runs (key) WHERE open AND NOT dismissed AND NOT deleted;
CREATE INDEX headers_by_plan ON headers (plan);
CREATE INDEX episodes_by_signature ON episodes (signature);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('runs',7);
COMMIT;
