sources:
  - name: shop
    tables:
      - name: orders

models:
  - name: daily_revenue
    columns:
      - name: day
        data_tests: [not_null]
  - name: revenue_by_region
    columns:
      - name: region
        data_tests: [unique]
