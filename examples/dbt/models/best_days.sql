select day, sum(revenue) as revenue from {{ ref("daily_revenue") }} group by all order by revenue desc limit 10
