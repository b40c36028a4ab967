BEGIN TRANSACTION;
CREATE TABLE admissions (
	token TEXT NOT NULL, 
	time DOUBLE NOT NULL
);
INSERT INTO "admissions" VALUES('tester',1.7981928936330559254e+09);
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0004');
CREATE TABLE captures (
	receipt TEXT NOT NULL, 
	time TEXT NOT NULL, 
	request TEXT NOT NULL, 
	reply TEXT, 
	PRIMARY KEY (receipt)
);
INSERT INTO "captures" VALUES('r-bc9c654158f32e5c','2026-12-25T10:01:33.643633Z','{"max_tokens":9000,"messages":[{"role":"user","content":"Hi"}],"model":"anthropic/claude-opus-4-8","system":"Be brief.","thinking":{"type":"adaptive"},"tools":[{"name":"weather","input_schema":{"type":"object","properties":{"city":{"type":"string"},"days":{"type":"integer"}},"required":["city"]}}]}','{"message":{"role":"assistant","parts":[{"type":"reasoning","form":"signed","text":"Let me think.","native":{"issuer":"anthropic:2f13018f7cf30cd8","fields":{"type":"thinking","thinking":"Let me think.","signature":"711d2deb58ab7f759f448a12945ac1280017b74aba40130a644a856e1aa52d2d"}}},{"type":"text","text":"Hello."}]},"stop":"end","usage":{"input":100,"cache_read":1000,"cache_write":0,"output":20},"reported":"claude-opus-4-8","reasoning_tokens":0}');
CREATE TABLE cooldowns (
	target TEXT NOT NULL, 
	until DOUBLE NOT NULL, 
	cause TEXT NOT NULL, 
	asked BOOLEAN NOT NULL, 
	PRIMARY KEY (target)
);
CREATE TABLE custody (
	handle TEXT NOT NULL, 
	token TEXT NOT NULL, 
	place TEXT NOT NULL, 
	gist TEXT, 
	time TEXT NOT NULL, 
	kept TEXT NOT NULL, 
	PRIMARY KEY (handle)
);
INSERT INTO "custody" VALUES('byline_36aef98fad710818','fe2d042fa6acbb54f18d5904deb9068c9e7ffc14136174a9b01a60fa663936fb','c34067d8c179d76af89ad85fc31e3fc3',NULL,'2026-12-25T10:01:33.643752Z','{"handle":"byline_36aef98fad710818","model":"anthropic/claude-opus-4-8","issuer":"anthropic:2f13018f7cf30cd8","slots":{"role":"assistant","parts":[{"type":"reasoning","form":"signed","text":"Let me think.","native":{"issuer":"anthropic:2f13018f7cf30cd8","fields":{"type":"thinking","thinking":"Let me think.","signature":"711d2deb58ab7f759f448a12945ac1280017b74aba40130a644a856e1aa52d2d"}}},{"type":"text","text":"","native":{"issuer":"anthropic:2f13018f7cf30cd8","fields":{}}}]},"lengths":[6]}');
CREATE TABLE holds (
	receipt TEXT NOT NULL, 
	token TEXT NOT NULL, 
	amount DOUBLE NOT NULL, 
	PRIMARY KEY (receipt)
);
CREATE TABLE ledger (
	writer INTEGER NOT NULL, 
	seq BIGINT NOT NULL, 
	receipt TEXT NOT NULL, 
	entry TEXT NOT NULL, 
	time TEXT NOT NULL, 
	session TEXT, 
	parent_session TEXT, 
	requested TEXT, 
	lane TEXT, 
	model TEXT, 
	reason TEXT, 
	changes TEXT, 
	status TEXT, 
	reported TEXT, 
	input BIGINT, 
	cache_read BIGINT, 
	cache_write BIGINT, 
	output BIGINT, 
	cost DOUBLE, 
	first_token_ms BIGINT, 
	duration_ms BIGINT, 
	error_kind TEXT, 
	error TEXT, 
	hash TEXT NOT NULL, token TEXT, policy TEXT, rule INTEGER, verdict TEXT, family TEXT, host TEXT, evidence TEXT, 
	PRIMARY KEY (writer, seq), 
	FOREIGN KEY(writer) REFERENCES writers (id)
);
INSERT INTO "ledger" VALUES(1,1,'r-b7baa691cc86b5bb','opened','2026-12-25T07:56:01.932282Z','6ec857d15a42',NULL,'anthropic/claude-opus-4-8','anthropic','anthropic/claude-opus-4-8','you named it with --model','[]',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'980110a259f0d4d3b74fc0a0b1b90589c0617b2e83badb98b273639c3fa05c71',NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "ledger" VALUES(1,2,'r-b7baa691cc86b5bb','closed','2026-12-25T07:56:02.166947Z',NULL,NULL,NULL,NULL,NULL,NULL,'[]','ok','claude-opus-4-8',100,1000,0,20,0.0015,35,36,NULL,NULL,'fea961985fe312c700f4dba0f3292d163fe85bfaa9cb6fe4826eeb6266715d4d',NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "ledger" VALUES(1,3,'r-82381d8847e82f3b','opened','2026-12-25T07:56:02.208815Z','6ec857d15a42',NULL,'anthropic/claude-opus-4-8','anthropic','anthropic/claude-opus-4-8','you named it with --model','[]',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'1f88a32ef840c3cb0f06c8ae8fb7cde6569608d4c714d2787be96a846465038b',NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "ledger" VALUES(1,4,'r-82381d8847e82f3b','closed','2026-12-25T07:56:02.227823Z',NULL,NULL,NULL,NULL,NULL,NULL,'[]','error','claude-opus-4-8',100,1000,0,1,0.001025,8,9,'cut','anthropic/claude-opus-4-8 failed: the reply was cut off before its end.','9e629efef2efc1f44fa7abbfba9cb3bcef14a5b6a687b463d777551e35c4571a',NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "ledger" VALUES(2,1,'r-dfd60e6cde5a5017','opened','2026-12-25T07:56:04.932307Z','6ec857d15a42',NULL,'openai/gpt-5.6-sol','openai','openai/gpt-5.6-sol','you named it with --model','["withheld reasoning that another model or account issued (1)"]',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'841e403dc06a75c3ab6b14e1ed738e7be9ef8ad33706a706eef21150afb8c8e1',NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "ledger" VALUES(2,2,'r-dfd60e6cde5a5017','closed','2026-12-25T07:56:05.225035Z',NULL,NULL,NULL,NULL,NULL,NULL,'["withheld reasoning that another model or account issued (1)"]','ok','gpt-5.6-sol',100,1000,0,20,0.0016,57,58,NULL,NULL,'2d090e121d66c654cf3c97fc67f4478b25dbed4fe9072925eb609e7b8665fbc5',NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "ledger" VALUES(3,1,'r-bc9c654158f32e5c','opened','2026-12-25T10:01:33.631532Z',NULL,NULL,'anthropic/claude-opus-4-8','anthropic','anthropic/claude-opus-4-8','the caller named it','[]',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'7bf1eb0b2744b8e078ebe5facede8c271f961508c729d0e20cacc4d03f66dfae','tester','3518f731cc2c',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "ledger" VALUES(3,2,'r-bc9c654158f32e5c','closed','2026-12-25T10:01:33.643177Z',NULL,NULL,NULL,NULL,NULL,NULL,'[]','ok','claude-opus-4-8',100,1000,0,20,0.0015,6,6,NULL,NULL,'05a6a08de4c74a1903f844d185ea64e886100d68924ca829d93269cb52c8b422',NULL,NULL,NULL,NULL,NULL,NULL,NULL);
CREATE TABLE policies (
	version TEXT NOT NULL, 
	time TEXT NOT NULL, 
	settings TEXT NOT NULL, 
	PRIMARY KEY (version)
);
INSERT INTO "policies" VALUES('3518f731cc2c','2026-12-25T10:01:33.631532Z','{"default":null,"lanes":{"anthropic":{"kind":"anthropic","base_url":"http://127.0.0.1:40001","key_env":null,"login":null,"token_url":null,"first_party":false,"stream":true,"timeouts":null}},"models":{},"aliases":{},"limits":{"steps":50,"seconds":3600,"cost":5.0,"tool_output":30000,"command_seconds":120,"command_memory_mb":4096},"proxy":{"port":7468,"keep_days":30,"capture":true,"receipt_days":null,"cooldown_seconds":30,"shutdown_seconds":30,"traces":null},"routes":{},"timeouts":{"connect":20,"first_byte":600,"silence":600},"budget":{"day":5.0,"month":null,"per_minute":9,"models":null},"budgets":{}}');
CREATE TABLE seals (
	digest TEXT NOT NULL, 
	issuer TEXT NOT NULL, 
	PRIMARY KEY (digest, issuer)
);
INSERT INTO "seals" VALUES('19ad763ff5988aad5b85abd16aa345ab','anthropic:2f13018f7cf30cd8');
CREATE TABLE sessions (
	id TEXT NOT NULL, 
	workspace TEXT NOT NULL, 
	title TEXT NOT NULL, 
	created TEXT NOT NULL, 
	updated TEXT NOT NULL, 
	length BIGINT NOT NULL, 
	holder TEXT, 
	PRIMARY KEY (id)
);
INSERT INTO "sessions" VALUES('6ec857d15a42','/project','Write a note','2026-12-25T07:56:01.133469Z','2026-12-25T07:56:05.234314Z',10,NULL);
CREATE TABLE spending (
	day TEXT NOT NULL, 
	token TEXT NOT NULL, 
	model TEXT NOT NULL, 
	calls BIGINT NOT NULL, 
	input BIGINT NOT NULL, 
	cache_read BIGINT NOT NULL, 
	cache_write BIGINT NOT NULL, 
	output BIGINT NOT NULL, 
	cost DOUBLE NOT NULL, 
	unpriced BIGINT NOT NULL, 
	guessed DOUBLE NOT NULL, 
	PRIMARY KEY (day, token, model)
);
INSERT INTO "spending" VALUES('2026-12-25','','anthropic/claude-opus-4-8',2,200,2000,0,21,2.52500000000000033445e-03,0,0.0);
INSERT INTO "spending" VALUES('2026-12-25','','openai/gpt-5.6-sol',1,100,1000,0,20,0.0016,0,0.0);
INSERT INTO "spending" VALUES('2026-12-25','tester','anthropic/claude-opus-4-8',1,100,1000,0,20,0.0015,0,0.0);
CREATE TABLE switch_log (
	id INTEGER NOT NULL, 
	time TEXT NOT NULL, 
	action TEXT NOT NULL, 
	target TEXT NOT NULL, 
	reason TEXT NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE switches (
	target TEXT NOT NULL, 
	reason TEXT NOT NULL, 
	PRIMARY KEY (target)
);
CREATE TABLE tokens (
	hash TEXT NOT NULL, 
	name TEXT NOT NULL, 
	first_party BOOLEAN NOT NULL, 
	created TEXT NOT NULL, 
	revoked TEXT, 
	PRIMARY KEY (hash)
);
INSERT INTO "tokens" VALUES('fe2d042fa6acbb54f18d5904deb9068c9e7ffc14136174a9b01a60fa663936fb','tester',0,'2026-12-25T10:01:33.114922Z',NULL);
CREATE TABLE transcript (
	session TEXT NOT NULL, 
	position BIGINT NOT NULL, 
	time TEXT NOT NULL, 
	entry TEXT NOT NULL, 
	receipt TEXT, 
	PRIMARY KEY (session, position), 
	FOREIGN KEY(session) REFERENCES sessions (id)
);
INSERT INTO "transcript" VALUES('6ec857d15a42',0,'2026-12-25T07:56:01.146853Z','{"type":"chose","model":"anthropic/claude-opus-4-8","by":"flag"}',NULL);
INSERT INTO "transcript" VALUES('6ec857d15a42',1,'2026-12-25T07:56:01.150855Z','{"type":"begun","system":"You are Byline, an agent that does tasks in the user''s workspace folder. Use the tools to do the work, then reply briefly with the result. Paths are relative to the workspace. Today is 2026-12-25.","tools":[{"name":"bash","description":"Run a shell command. No network. Only workspace files persist. Python is python3.","parameters":{"type":"object","properties":{"command":{"type":"string"}},"required":["command"]}},{"name":"read","description":"Read a file, or list a folder.","parameters":{"type":"object","properties":{"path":{"type":"string"},"offset":{"description":"The first line to show","type":"integer","minimum":1,"default":1},"limit":{"description":"How many lines to show","type":"integer","minimum":1,"default":2000}},"required":["path"]}},{"name":"write","description":"Create a file, or replace all of one.","parameters":{"type":"object","properties":{"path":{"type":"string"},"content":{"type":"string"}},"required":["path","content"]}},{"name":"edit","description":"Replace the exact text `old` with `new` in a file.","parameters":{"type":"object","properties":{"path":{"type":"string"},"old":{"type":"string"},"new":{"type":"string"},"all":{"description":"Replace every occurrence, not just a unique one","type":"boolean","default":false}},"required":["path","old","new"]}}]}',NULL);
INSERT INTO "transcript" VALUES('6ec857d15a42',2,'2026-12-25T07:56:01.150855Z','{"type":"asked","message":{"role":"user","parts":[{"type":"text","text":"Write a note"}]}}',NULL);
INSERT INTO "transcript" VALUES('6ec857d15a42',3,'2026-12-25T07:56:02.176294Z','{"type":"answered","message":{"role":"assistant","parts":[{"type":"reasoning","form":"signed","text":"Let me think.","native":{"issuer":"anthropic:cc63a5f5c8a52099","fields":{"type":"thinking","thinking":"Let me think.","signature":"8cc6c003b2de4480047071e1fc9d4b194ab4a7aedeac892fe017e3b032d4eac7"}}},{"type":"text","text":"Writing."},{"type":"tool_call","id":"toolu_012137e83c16d0eaaa9543dc","name":"write","arguments":"{\"path\":\"café.txt\",\"content\":\"é\"}","native":{"issuer":"anthropic:cc63a5f5c8a52099","fields":{}}}]},"stop":"tool_calls","receipt":"r-b7baa691cc86b5bb","cost":0.0015,"seconds":0.036,"context":1000000}','r-b7baa691cc86b5bb');
INSERT INTO "transcript" VALUES('6ec857d15a42',4,'2026-12-25T07:56:02.182063Z','{"type":"started","call_id":"toolu_012137e83c16d0eaaa9543dc"}',NULL);
INSERT INTO "transcript" VALUES('6ec857d15a42',5,'2026-12-25T07:56:02.196130Z','{"type":"ran","result":{"type":"tool_result","call_id":"toolu_012137e83c16d0eaaa9543dc","text":"Wrote café.txt (1 line)."},"seconds":0.011}',NULL);
INSERT INTO "transcript" VALUES('6ec857d15a42',6,'2026-12-25T07:56:02.234082Z','{"type":"halted","reason":"anthropic/claude-opus-4-8 failed: the reply was cut off before its end.","partial":"Half","receipt":"r-82381d8847e82f3b","failure":"cut"}','r-82381d8847e82f3b');
INSERT INTO "transcript" VALUES('6ec857d15a42',7,'2026-12-25T07:56:04.101012Z','{"type":"chose","model":"openai/gpt-5.6-sol","by":"flag"}',NULL);
INSERT INTO "transcript" VALUES('6ec857d15a42',8,'2026-12-25T07:56:04.107476Z','{"type":"resumed"}',NULL);
INSERT INTO "transcript" VALUES('6ec857d15a42',9,'2026-12-25T07:56:05.234314Z','{"type":"answered","message":{"role":"assistant","parts":[{"type":"reasoning","form":"encrypted","text":"Let me think.","native":{"issuer":"openai:fab45f98dba2a368","fields":{"summary":[{"type":"summary_text","text":"Let me think."}],"type":"reasoning","id":"rs_cc9b8ab656f1a48082c5579880c5590d65c42aaf174c6f52ad","encrypted_content":"3aa19b82bfe2267604a2d90a97661646ae0597221cecceea4f9de9a5bd2045bc"}}},{"type":"text","text":"Done.","native":{"issuer":"openai:fab45f98dba2a368","fields":{"id":"msg_05279588d2d23bc982fac9f4aa8024fee03fe871c334dde6ca","phase":"final_answer"}}}]},"stop":"end","receipt":"r-dfd60e6cde5a5017","cost":0.0016,"seconds":0.058,"context":1050000}','r-dfd60e6cde5a5017');
CREATE TABLE writers (
	id INTEGER NOT NULL, 
	process TEXT NOT NULL, 
	length BIGINT NOT NULL, 
	head TEXT NOT NULL, 
	retired BOOLEAN NOT NULL, pruned BIGINT, anchor TEXT, 
	PRIMARY KEY (id), 
	UNIQUE (process)
);
INSERT INTO "writers" VALUES(1,'16405-a296a3d2',4,'9e629efef2efc1f44fa7abbfba9cb3bcef14a5b6a687b463d777551e35c4571a',1,NULL,NULL);
INSERT INTO "writers" VALUES(2,'16427-e5ab55de',2,'2d090e121d66c654cf3c97fc67f4478b25dbed4fe9072925eb609e7b8665fbc5',1,NULL,NULL);
INSERT INTO "writers" VALUES(3,'1785-5e5466bd',2,'05a6a08de4c74a1903f844d185ea64e886100d68924ca829d93269cb52c8b422',1,NULL,NULL);
CREATE UNIQUE INDEX ledger_receipt ON ledger (receipt, entry);
CREATE INDEX ledger_time ON ledger (time);
CREATE INDEX custody_time ON custody (time);
CREATE INDEX custody_gist ON custody (gist);
CREATE INDEX custody_place ON custody (place);
CREATE INDEX captures_time ON captures (time);
CREATE INDEX ledger_session_time ON ledger (session, time);
CREATE INDEX ledger_parent ON ledger (parent_session) WHERE parent_session IS NOT NULL;
CREATE INDEX admissions_time ON admissions (time);
COMMIT;
