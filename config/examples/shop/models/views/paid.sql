SELECT * FROM orders WHERE status = 'paid'
