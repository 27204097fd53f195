-- The join in `sales` would drop these orders without a word.
SELECT id, product FROM paid ANTI JOIN products ON product = code
