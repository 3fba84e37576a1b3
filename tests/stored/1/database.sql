BEGIN TRANSACTION;
CREATE TABLE catsdk_attachment (
	name TEXT NOT NULL, 
	content BLOB NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "catsdk_attachment" VALUES('sha256-0efd09601e223d9abc52108e4cecc4c067dc7f2c161fef3777dbbef722753c8c.json',X'7B22666F726D61745F76657273696F6E223A20312C20226D61785F72617465223A20302E382C20226368616E636573223A207B227133223A20302E387D7D0A');
CREATE TABLE catsdk_bank_member (
	bank TEXT NOT NULL, 
	part TEXT NOT NULL, 
	id TEXT NOT NULL, 
	since INTEGER NOT NULL, 
	until INTEGER, 
	rank BIGINT NOT NULL, 
	document TEXT NOT NULL, 
	PRIMARY KEY (bank, part, id, since)
);
INSERT INTO "catsdk_bank_member" VALUES('sums','items','q0',1,2,1048576,'{"id":"q0","model":"2pl","parameters":{"a":1.0,"b":-1.0},"stem":"What is 0 + 1?","options":[{"id":"A","text":"0"},{"id":"B","text":"1"}],"key":["B"],"concepts":["sums"],"attributes":{"grade":"1"}}');
INSERT INTO "catsdk_bank_member" VALUES('sums','items','q1',1,NULL,2097152,'{"id":"q1","model":"2pl","parameters":{"a":1.25,"b":-0.5},"stem":"What is 1 + 1?","options":[{"id":"A","text":"1"},{"id":"B","text":"2"}],"key":["B"],"concepts":["sums"],"attributes":{"grade":"1"}}');
INSERT INTO "catsdk_bank_member" VALUES('sums','items','q2',1,NULL,3145728,'{"id":"q2","model":"2pl","parameters":{"a":1.5,"b":0.0},"stem":"What is 2 + 1?","options":[{"id":"A","text":"2"},{"id":"B","text":"3"}],"key":["B"],"concepts":["sums"],"attributes":{"grade":"1"}}');
INSERT INTO "catsdk_bank_member" VALUES('sums','items','q3',1,NULL,4194304,'{"id":"q3","model":"2pl","parameters":{"a":1.75,"b":0.5},"stem":"What is 3 + 1?","options":[{"id":"A","text":"3"},{"id":"B","text":"4"}],"key":["B"],"concepts":["sums"],"attributes":{"grade":"1"}}');
INSERT INTO "catsdk_bank_member" VALUES('sums','items','q4',1,NULL,5242880,'{"id":"q4","model":"2pl","parameters":{"a":2.0,"b":1.0},"stem":"What is 4 + 1?","options":[{"id":"A","text":"4"},{"id":"B","text":"5"}],"key":["B"],"concepts":["sums"],"attributes":{"grade":"1"}}');
INSERT INTO "catsdk_bank_member" VALUES('sums','items','q0',2,NULL,1048576,'{"id":"q0","model":"2pl","parameters":{"a":1.0,"b":-1.25},"stem":"What is 0 + 1?","options":[{"id":"A","text":"0"},{"id":"B","text":"1"}],"key":["B"],"concepts":["sums"],"attributes":{"grade":"1"}}');
CREATE TABLE catsdk_bank_version (
	name TEXT NOT NULL, 
	version INTEGER NOT NULL, 
	created DOUBLE NOT NULL, 
	note TEXT NOT NULL, 
	scale TEXT NOT NULL, 
	items INTEGER NOT NULL, 
	added INTEGER NOT NULL, 
	changed INTEGER NOT NULL, 
	removed INTEGER NOT NULL, 
	settings TEXT NOT NULL, 
	PRIMARY KEY (name, version)
);
INSERT INTO "catsdk_bank_version" VALUES('sums',1,1.79906712951427054402e+09,'Imported bank.json','sums-1',5,5,0,0,'{"scale":"sums-1","population":{"mean":0.0,"sd":1.0},"shared":{}}');
INSERT INTO "catsdk_bank_version" VALUES('sums',2,1.7990671335503635406e+09,'Set b of q0','sums-1',5,0,1,0,'{"scale":"sums-1","population":{"mean":0.0,"sd":1.0},"shared":{}}');
CREATE TABLE catsdk_design_version (
	name TEXT NOT NULL, 
	version INTEGER NOT NULL, 
	created DOUBLE NOT NULL, 
	note TEXT NOT NULL, 
	bank TEXT NOT NULL, 
	bank_version INTEGER, 
	document TEXT NOT NULL, 
	PRIMARY KEY (name, version)
);
INSERT INTO "catsdk_design_version" VALUES('quiz',1,1.79906713175030827517e+09,'','sums',NULL,'{"format_version": 1, "purpose": "ability", "selector": {"name": "mepv"}, "estimator": {"name": "eap", "prior_mean": null, "prior_sd": null}, "stop": {"min_items": null, "max_items": 3}, "levels": {"names": ["fail", "pass"], "cuts": [0.0]}, "reporting": null, "scale": "sums-1", "quadrature": null, "exposure": {"max_rate": null, "ranges": [], "randomesque": 1, "strata": 1, "progressive": null, "sympson_hetter": "sha256-0efd09601e223d9abc52108e4cecc4c067dc7f2c161fef3777dbbef722753c8c.json"}}');
CREATE TABLE catsdk_grant (
	hash TEXT NOT NULL, 
	key_id TEXT NOT NULL, 
	scopes TEXT NOT NULL, 
	expires DOUBLE NOT NULL, 
	session_id TEXT, 
	PRIMARY KEY (hash), 
	FOREIGN KEY(key_id) REFERENCES catsdk_key (id), 
	FOREIGN KEY(session_id) REFERENCES catsdk_session (id) ON DELETE CASCADE
);
CREATE TABLE catsdk_key (
	id TEXT NOT NULL, 
	hash TEXT NOT NULL, 
	client TEXT NOT NULL, 
	scopes TEXT NOT NULL, 
	created DOUBLE NOT NULL, 
	revoked DOUBLE, 
	PRIMARY KEY (id), 
	UNIQUE (hash)
);
CREATE TABLE catsdk_rescoring (
	session_id TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	created DOUBLE NOT NULL, 
	bank_version INTEGER NOT NULL, 
	scores TEXT NOT NULL, 
	result TEXT NOT NULL, 
	PRIMARY KEY (session_id, number), 
	FOREIGN KEY(session_id) REFERENCES catsdk_session (id) ON DELETE CASCADE
);
CREATE TABLE catsdk_schema (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT catsdk_schema_pkc PRIMARY KEY (version_num)
);
INSERT INTO "catsdk_schema" VALUES('0001');
CREATE TABLE catsdk_section (
	id TEXT NOT NULL, 
	owner TEXT NOT NULL, 
	created DOUBLE NOT NULL, 
	design TEXT NOT NULL, 
	document TEXT NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE catsdk_series (
	kind TEXT NOT NULL, 
	name TEXT NOT NULL, 
	latest INTEGER NOT NULL, 
	PRIMARY KEY (kind, name)
);
INSERT INTO "catsdk_series" VALUES('bank','sums',2);
INSERT INTO "catsdk_series" VALUES('design','quiz',1);
CREATE TABLE catsdk_session (
	id TEXT NOT NULL, 
	design TEXT NOT NULL, 
	design_version INTEGER NOT NULL, 
	bank TEXT NOT NULL, 
	bank_version INTEGER NOT NULL, 
	examinee_id TEXT, 
	owner TEXT, 
	request TEXT, 
	started DOUBLE NOT NULL, 
	opening TEXT NOT NULL, 
	plugins TEXT NOT NULL, 
	finished DOUBLE, 
	result TEXT, 
	PRIMARY KEY (id), 
	UNIQUE (request)
);
INSERT INTO "catsdk_session" VALUES('06643df57dcb463a04b08b7f0dda4cc8','quiz',1,'sums',2,'ada',NULL,NULL,1.79906713470816373824e+09,'{"seed":1,"examinee_id":"ada","prior":null,"time_factor":1.0,"available":null,"excluded":null}','{"catsdk":"0.1.0"}',1.79906713473364400857e+09,'{"theta":0.5961348587878994,"se":0.6043898315332191,"item_ids":["q3","q4","q2"],"scores":[1,0,1],"stop_reason":"max_items","complete":true,"flags":[],"level":"pass","level_probability":0.8423268630766342,"scaled":null,"scaled_se":null,"subscores":{"sums":{"theta":0.5961348587878994,"se":0.6043898315332191,"items":3}},"traits":null,"covariance":null,"mastery":null,"expected_total":null}');
INSERT INTO "catsdk_session" VALUES('06643df57e6fe8ddbb627f46a50f7c4a','quiz',1,'sums',2,'bo',NULL,NULL,1.79906713475041532511e+09,'{"seed":2,"examinee_id":"bo","prior":null,"time_factor":1.0,"available":null,"excluded":null}','{"catsdk":"0.1.0"}',NULL,NULL);
CREATE TABLE catsdk_step (
	session_id TEXT NOT NULL, 
	position INTEGER NOT NULL, 
	item_id TEXT, 
	outcome TEXT, 
	score INTEGER, 
	response TEXT, 
	answered_at DOUBLE, 
	pick TEXT, 
	uncounted TEXT, 
	PRIMARY KEY (session_id, position), 
	FOREIGN KEY(session_id) REFERENCES catsdk_session (id) ON DELETE CASCADE
)
 WITHOUT ROWID

;
INSERT INTO "catsdk_step" VALUES('06643df57dcb463a04b08b7f0dda4cc8',0,NULL,NULL,NULL,NULL,NULL,'{"item_id":"q3","asked_at":1799067134.7081637,"outcome":"pending","score":null,"response":null,"answered_at":null,"pretest":false,"band":0,"notes":null}',NULL);
INSERT INTO "catsdk_step" VALUES('06643df57dcb463a04b08b7f0dda4cc8',1,'q3','answered',1,'"B"',1.79906713472248339655e+09,'{"item_id":"q4","asked_at":1799067134.7225547,"outcome":"pending","score":null,"response":null,"answered_at":null,"pretest":false,"band":0,"notes":null}',NULL);
INSERT INTO "catsdk_step" VALUES('06643df57dcb463a04b08b7f0dda4cc8',2,'q4','answered',0,'"A"',1.79906713472976660726e+09,'{"item_id":"q2","asked_at":1799067134.7298346,"outcome":"pending","score":null,"response":null,"answered_at":null,"pretest":false,"band":0,"notes":null}',NULL);
INSERT INTO "catsdk_step" VALUES('06643df57dcb463a04b08b7f0dda4cc8',3,'q2','answered',1,'"B"',1.79906713473364400857e+09,NULL,NULL);
INSERT INTO "catsdk_step" VALUES('06643df57e6fe8ddbb627f46a50f7c4a',0,NULL,NULL,NULL,NULL,NULL,'{"item_id":"q4","asked_at":1799067134.7504153,"outcome":"pending","score":null,"response":null,"answered_at":null,"pretest":false,"band":0,"notes":null}',NULL);
INSERT INTO "catsdk_step" VALUES('06643df57e6fe8ddbb627f46a50f7c4a',1,'q4','answered',0,'"A"',1.79906713475364923478e+09,'{"item_id":"q2","asked_at":1799067134.75372,"outcome":"pending","score":null,"response":null,"answered_at":null,"pretest":false,"band":0,"notes":null}',NULL);
CREATE TABLE catsdk_usage (
	design TEXT NOT NULL, 
	band INTEGER NOT NULL, 
	item_id TEXT NOT NULL, 
	given BIGINT NOT NULL, 
	PRIMARY KEY (design, band, item_id)
);
CREATE INDEX catsdk_session_bank ON catsdk_session (bank, id);
CREATE INDEX catsdk_session_design ON catsdk_session (design, id);
CREATE INDEX catsdk_session_examinee_id ON catsdk_session (examinee_id, id);
CREATE INDEX catsdk_session_owner ON catsdk_session (owner, id);
CREATE INDEX ix_catsdk_grant_expires ON catsdk_grant (expires);
CREATE INDEX ix_catsdk_grant_session_id ON catsdk_grant (session_id);
CREATE INDEX catsdk_step_uncounted ON catsdk_step (uncounted) WHERE uncounted IS NOT NULL;
COMMIT;
