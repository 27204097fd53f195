SELECT id, count(*) AS copies FROM orders GROUP BY id HAVING copies > 1
