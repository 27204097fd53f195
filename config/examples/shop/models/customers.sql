SELECT customer, count(*) AS orders, sum(amount) AS spent
FROM sales
GROUP BY customer
ORDER BY spent DESC
