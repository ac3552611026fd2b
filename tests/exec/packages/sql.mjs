import initSqlJs from "sql.js";

const db = new (await initSqlJs()).Database();
db.create_function("twice", (/** @type {number} */ n) => 2 * n);
db.run("create table t (id integer primary key, name text, data blob)");
for (let n = 0; n < 200; n++) db.run("insert into t values (?, ?, ?)", [n, `naïve ${n}`, new Uint8Array(n).fill(n)]);
console.log(JSON.stringify(db.exec("select twice(id), name, length(data) from t where id % 50 = 1")));
try {
  db.exec("select nothing from nowhere");
} catch (error) {
  console.log(`${error}`);
}
console.log(db.export().length);
db.close();
