-- Both jobs read this, so its join is computed once.
SELECT day, customer, category, quantity * price AS amount
FROM paid JOIN products ON product = code
