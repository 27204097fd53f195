SELECT strftime(day, '%Y-%m') AS month, category, sum(amount) AS revenue
FROM sales
GROUP BY ALL
