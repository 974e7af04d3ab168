# The next 14 days of four made-up shops. The file ends in rows without `sold`, which say when the
# coming promotions are: nnrun predict sales data/sales.csv
dataset: {path: ../data/sales.csv, target: sold}
forecast:
  time: date
  horizon: 14
  series: shop
  known: promotion
