{{ config(materialized="table") }}

select region, sum(orders)::bigint as orders, sum(revenue) as revenue
from {{ ref("daily_revenue") }}
group by all
