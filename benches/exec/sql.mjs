// Fills a table through a statement, queries it, and reads rows back.

import initSqlJs from "sql.js";

const db = new (await initSqlJs()).Database();
db.run("create table t (id integer primary key, kind integer, name text); begin");
const insert = db.prepare("insert into t values (?, ?, ?)");
for (let n = 0; n < 200000; n++) insert.run([n, (n * 7919) % 1000, `name ${(n * 104729) % 100003}`]);
db.run("commit; create index by_name on t (name)");
let total = 0;
for (let round = 0; round < 10; round++) {
  total += db.exec(`select kind, count(*), max(name) from t where name like '%${round}%' group by kind`)[0].values.length;
  total += db.exec(`select * from t where id % 10 = ${round} order by name`)[0].values.length;
}
console.log(total);
