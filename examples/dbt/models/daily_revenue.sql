{{ config(materialized="incremental", unique_key=["day", "region"], partitioned_by="year(day)") }}

select (placed_at at time zone 'UTC')::date as day, region, count(*) as orders, sum(total) as revenue
from {{ source("shop", "orders") }}
{% if is_incremental() %}
-- The last day may have been incomplete.
where placed_at >= (select max(day)::timestamp at time zone 'UTC' from {{ this }})
{% endif %}
group by all
