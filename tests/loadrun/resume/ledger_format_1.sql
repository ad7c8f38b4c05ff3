CREATE TABLE loadrun_ledger (
  job VARBINARY(600) NOT NULL, entry VARBINARY(100) NOT NULL, body LONGBLOB NOT NULL,
  PRIMARY KEY (job, entry)
);
INSERT INTO t VALUES (1, 3), (2, 6), (3, 9), (4, 12), (5, 15), (6, 18), (7, 21);
INSERT INTO loadrun_ledger VALUES
  ('t', 'file/bf6e388bf2fe4fd05c6af8dd031ab047', '{"name":"data/a.csv","content":{"records":3,"end":9,"digest":1422729891812377991,"head":14600330869369365624,"sample":[8592730950739277427,14600330869369365624,15099319782136457996]},"rejected":0,"refused":0,"loaded_at":"2027-01-02T12:58:00.162056487Z"}'),
  ('t', 'head', '20270102T125800Z-302f1d35:5'),
  ('t', 'plan/0000000000', '{"name":"data/b.csv","stamp":null,"content":{"records":6,"end":26,"digest":1034491808701207656,"head":15853448319367760994,"sample":[589695142261152047,797545904445707403,7292645326307841212,8353883274638685908,15853448319367760994,17820498741174393416]},"loaded":null}'),
  ('t', 'state', '{"format":1,"last_run":{"host":"loader","process":3721,"started":"2027-01-02T12:58:00.211716064Z"},"last_error":"stopped at 1 bad row","last_load":{"at":"2027-01-02T12:58:00.161993553Z","rows":3,"rejected":0},"load":{"id":"20270102T125800Z-302f1d35","replaces":false,"before_has_run":false,"constants":[],"layers":[{"keyed":true,"merging":false,"cuts":[]}]},"dropped_indexes":[],"after_is_due":false,"probes":[[{"cells":[["id","1"]],"needed":1},{"cells":[["id","3"]],"needed":1}]],"began_empty":true}'),
  ('t', 'unit/000000/000000000000', '{"layer":0,"first":"009f8134","last":"009f8135ff","stored":{"rows":2,"hash":753785310605164465},"probe":{"cells":[["id","4"]],"needed":1}}'),
  ('t', 'unit/000000/000000000001', '{"layer":0,"first":"009f8136","last":"009f8137ff","stored":{"rows":2,"hash":1633528216739293997},"probe":{"cells":[["id","6"]],"needed":1}}')
